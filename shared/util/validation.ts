import type { StandardSchemaV1 } from '@standard-schema/spec';
import { type Issue, SagaboxError } from './errors.ts';
import { formatPath } from './validation-context.ts';

/** Any Standard Schema: zod, valibot, arktype and others. */
export type Schema<In = unknown, Out = In> = StandardSchemaV1<In, Out>;
/** The type that is passed in, stored and sent. */
export type InputOf<S extends Schema> = StandardSchemaV1.InferInput<S>;
/** The type after the schema's defaults and transforms have been applied. */
export type OutputOf<S extends Schema> = StandardSchemaV1.InferOutput<S>;

const MAX_ISSUES = 10;
const MAX_ISSUE_CHARS = 200;

export function isSchema(value: unknown): value is Schema {
  return typeof (value as Schema | undefined)?.['~standard']?.validate === 'function';
}

/** Whether `schema` is known to validate asynchronously. `parse` rejects the cases that this cannot detect. */
export function isAsyncSchema(schema: Schema): boolean {
  try {
    const standard = schema['~standard'];
    // zod also returns a promise when a synchronous callback throws, so a test call would be inconclusive.
    if (standard.vendor === 'zod') return hasAsyncCallback(schema, new Set());
    const result = standard.validate(undefined);
    if (result instanceof Promise) result.catch(() => {});
    return result instanceof Promise;
  } catch {
    // A callback threw on `undefined`, or a recursive schema refers to one that is not initialized yet.
    return false;
  }
}

/** Searches the definition of a zod schema for an `async` function. */
function hasAsyncCallback(node: unknown, visited: Set<unknown>): boolean {
  if (typeof node === 'function') return node.constructor.name === 'AsyncFunction';
  if (typeof node !== 'object' || node === null || visited.has(node)) return false;
  visited.add(node);
  const { _zod, _def } = node as { _zod?: { def: object }; _def?: object };
  const definition = _zod?.def ?? _def ?? node;
  // `defaultValue` is a getter that would run the application's generator.
  return Object.keys(definition).some(
    (key) => key !== 'defaultValue' && hasAsyncCallback(Reflect.get(definition, key), visited),
  );
}

/** Returns the output of `schema` for `value`, or throws `code` with the path of each invalid field. */
export function parseWithSchema<S extends Schema>(
  schema: S,
  value: unknown,
  label: string,
  code = 'invalid_input',
): OutputOf<S> {
  const result = schema['~standard'].validate(value);
  if (result instanceof Promise) {
    result.catch(() => {});
    throw new SagaboxError(
      'invalid_definition',
      `${label}: its schema is asynchronous, or threw. Validation must be synchronous and give the same result in the sender and the receiver; move lookups into the handler.`,
    );
  }
  if (!result.issues) return result.value;
  const issues = result.issues.slice(0, MAX_ISSUES).map(
    ({ path = [], message }): Issue => ({
      path: formatPath(Array.from(path, (part) => (typeof part === 'object' ? part.key : part))),
      message: message.slice(0, MAX_ISSUE_CHARS),
    }),
  );
  const summary = issues.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join('; ');
  throw new SagaboxError(code, `${label} is invalid: ${summary}`, { issues });
}
