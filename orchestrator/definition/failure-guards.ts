import type { Command, FailureCode } from '../../shared/protocol/commands.ts';
import type { Failure } from '../../shared/protocol/requests-and-replies.ts';
import type { Json } from '../../shared/util/json.ts';
import { type OutputOf, parseWithSchema } from '../../shared/util/validation.ts';
import type { Saga } from './saga.ts';

type TargetFailureCode<T> = FailureCode | (T extends Command ? keyof T['rejections'] & string : never);
type FailureDetails<T, Code> = T extends Command
  ? Code extends keyof T['rejections']
    ? OutputOf<T['rejections'][Code]>
    : Json | undefined
  : Json | undefined;

const CODES = Symbol.for('sagabox.codes');

/** Returns an `onError` guard that passes if the step failed with one of `codes`. */
export function failedWith<T extends Command | Saga>(
  _target: T,
  ...codes: [TargetFailureCode<T>, ...TargetFailureCode<T>[]]
): (args: { event: { error: unknown } }) => boolean {
  const guard = ({ event }: { event: { error: unknown } }): boolean =>
    codes.includes((event.error as Failure | undefined)?.code as TargetFailureCode<T>);
  return Object.assign(guard, { [CODES]: codes });
}

/** Returns the codes of a guard that `failedWith` created, or `undefined` for any other guard. */
export function getFailureCodes(guard: unknown): readonly string[] | undefined {
  return (guard as { [CODES]?: string[] } | undefined)?.[CODES];
}

/** The typed details of `event.error` if it has this code, for use in an `onError` action. */
export function failureDetails<T extends Command | Saga, Code extends TargetFailureCode<T>>(
  target: T,
  code: Code,
  error: unknown,
): FailureDetails<T, Code> | undefined {
  const failure = error as Failure | undefined;
  if (failure?.code !== code) return undefined;
  const schema = 'rejections' in target ? target.rejections[code] : undefined;
  return (schema ? parseWithSchema(schema, failure.details, `Rejection "${code}"`) : failure.details) as FailureDetails<
    T,
    Code
  >;
}
