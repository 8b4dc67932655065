import { type AnyStateMachine, fromPromise, type OutputFrom, type PromiseActorLogic } from 'xstate';
import { z } from 'zod';
import type { Command, Effect } from '../../shared/protocol/commands.ts';
import { SagaboxError } from '../../shared/util/errors.ts';
import { type InputOf, isSchema, type OutputOf, parseWithSchema, type Schema } from '../../shared/util/validation.ts';
import type { Saga } from './saga.ts';

export interface StepOptions {
  /** Fails the step as `timeout` this long after its state was entered. By default there is no timeout. */
  timeoutMs?: number;
  /** After this long without a reply, the saga is reported as stuck. Default: the saga's `stuckAfterMs`. */
  stuckAfterMs?: number;
}

/** The command or child saga that an `invoke` runs. */
export interface StepDefinition extends StepOptions {
  /** For a child saga, `saga:<name>`. */
  participant: string;
  command: string;
  effect: Effect;
  fanOut: boolean;
  contract?: Command;
  child?: Saga;
}

type Target = Command | Saga;
type TargetInput<T extends Target> = InputOf<T['input']>;
type TargetOutput<T extends Target> = T extends { machine: infer Machine extends AnyStateMachine }
  ? OutputFrom<Machine>
  : T extends { output: infer Out extends Schema }
    ? OutputOf<Out>
    : never;

const stepOptionsSchema = z.strictObject({
  timeoutMs: z.number().positive().optional(),
  stuckAfterMs: z.number().min(0).optional(),
});

// A symbol from the global registry, so that the CLI's copy of Sagabox can read a project's sagas.
const STEP = Symbol.for('sagabox.step');

/** An actor for `setup({ actors })`. Invoking it sends the command, or starts the child saga. */
export function step<T extends Target>(
  target: T,
  options: StepOptions = {},
): PromiseActorLogic<TargetOutput<T>, TargetInput<T>> {
  return createStepActor(target, options, false);
}

/** As `step`, concurrently for each item of a list. Succeeds when all items have, with their outputs in list order. */
export function fanOut<T extends Target>(
  target: T,
  options: StepOptions = {},
): PromiseActorLogic<TargetOutput<T>[], readonly TargetInput<T>[]> {
  return createStepActor(target, options, true);
}

export function getStepDefinition(logic: unknown): StepDefinition | undefined {
  return (logic as { [STEP]?: StepDefinition } | undefined)?.[STEP];
}

function createStepActor<Out, In>(target: Target, options: StepOptions, isFanOut: boolean): PromiseActorLogic<Out, In> {
  const label = isFanOut ? 'fanOut' : 'step';
  if (!isSchema(target?.input) || !target.effect) {
    throw new SagaboxError('invalid_definition', `${label}() takes the result of defineCommand or defineSaga.`);
  }
  parseWithSchema(stepOptionsSchema, options, `The options of ${label}(${target.name})`, 'invalid_definition');
  const definition: StepDefinition = {
    ...options,
    ...('machine' in target
      ? { participant: `saga:${target.name}`, child: target }
      : { participant: target.participant, contract: target }),
    command: target.name,
    effect: target.effect,
    fanOut: isFanOut,
  };
  const logic = fromPromise<Out, In>(() => {
    throw new SagaboxError('invalid_definition', `Step "${target.name}" runs only in an orchestrator or the test kit.`);
  });
  return Object.assign(logic, { [STEP]: definition });
}
