import { isDeepStrictEqual } from 'node:util';
import type { AnyEventObject } from 'xstate';
import type { Failure } from '../../shared/protocol/requests-and-replies.ts';
import { describeError } from '../../shared/telemetry/failures.ts';
import { formatError, hasCode, SagaboxError } from '../../shared/util/errors.ts';
import { copyJson } from '../../shared/util/json.ts';
import { parseWithSchema } from '../../shared/util/validation.ts';
import type { Saga } from '../definition/saga.ts';
import { findChangedKeys } from './business-keys.ts';
import { checkFailure, readOutput, trackSignal, withSignalFields } from './contracts/contract-values.ts';
import { ContractMismatchError, waitForContract } from './contracts/contract-wait.ts';
import { assertNoDeadEnd } from './dead-end.ts';
import type { Draft } from './draft.ts';
import { applyEffect, checkEffects, isCommitPoint, stopInvocation } from './effects.ts';
import { getParkReason } from './park-reason.ts';
import {
  isPivot,
  type MachineState,
  type QueuedEvent,
  type SagaEvent,
  type SagaRecord,
  type Step,
  type Trigger,
} from './record.ts';
import {
  discardLateSignals,
  expireSignals,
  hasSignals,
  isSignalDeclared,
  type QueuedSignal,
  reportUnusedSignal,
} from './signals/signals.ts';
import { applyQueuedStart } from './start.ts';
import { SagaSizeError } from './steps/size-limits.ts';
import { selectAwaited } from './steps/step-selectors.ts';
import { markStepFailed } from './steps/step-transitions.ts';
import { beginCompensating, stopMachine } from './termination.ts';
import { restoreEvent } from './xstate/machine-effects.ts';
import { type Annotation, parseAnnotated } from './xstate/value-annotations.ts';
import { MAX_TRANSITIONS, resolveConfiguration, sendEvent, type TransitionResult } from './xstate/xstate-adapter.ts';

/** Sends the events in `record.queue` to the machine, until none is deliverable or `canRunMachine` is false. */
export function processEventQueue(draft: Draft): void {
  const { record } = draft;
  const previousWait = record.contractWait;
  record.contractWait = undefined;
  for (let transitionCount = 0; record.queue.length > 0 && canRunMachine(draft); transitionCount++) {
    const { saga } = draft;
    try {
      if (transitionCount === MAX_TRANSITIONS)
        throw new Error(`Infinite loop detected: ${transitionCount} transitions without a wait`);
      if (transitionCount === 0) discardLateSignals(draft);
      const next = record.queue.find(
        (queued) => queued.type !== 'signal' || isSignalDeclared(saga, record.machine, queued.event.type),
      );
      if (!next) return;
      applyQueuedEvent(draft, next);
    } catch (error) {
      if (error instanceof ContractMismatchError) {
        waitForContract(draft, error, previousWait);
        return;
      }
      if (error instanceof SagaSizeError) {
        record.fault = { cause: 'too_large', message: error.message };
        return;
      }
      record.fault = { cause: 'machine_threw', message: describeError(error) };
      draft.machineError = error;
    }
  }
}

function canRunMachine({ record }: Draft): boolean {
  return record.phase === 'running' && !isMachineHeld(record) && !getParkReason(record);
}

/** Whether the machine waits for a resume, for its exclusive key or for its start time. */
export function isMachineHeld({ paused, lock, startAt }: SagaRecord): boolean {
  return paused === true || lock?.held === false || startAt !== undefined;
}

/** Parses a stored signal for the machine. Throws if `saga` does not declare it or its fields fail their schema. */
export function parseSignal(saga: Saga, event: SagaEvent, annotations?: readonly Annotation[]): AnyEventObject {
  const { type } = event;
  const schema = Object.hasOwn(saga.signals, type) ? saga.signals[type] : undefined;
  if (!schema) {
    const declaredTypes = Object.keys(saga.signals).join('", "');
    const hint = declaredTypes ? `It declares "${declaredTypes}".` : 'It declares none.';
    throw new SagaboxError('unknown_signal', `Saga "${saga.name}" has no signal "${type.slice(0, 100)}". ${hint}`);
  }
  return withSignalFields((includesType) =>
    parseAnnotated(event, annotations, (value) => {
      const { type: _, ...fields } = value as SagaEvent;
      return { ...(parseWithSchema(schema, includesType ? value : fields, `Signal "${type}"`) as object), type };
    }),
  );
}

/** Machine code runs before the draft changes, so an exception leaves the last valid state and `queued` in place. */
function applyQueuedEvent(draft: Draft, queued: QueuedEvent): void {
  const { record } = draft;
  if (queued.type === 'start' || !record.machine) {
    applyQueuedStart(draft, queued);
  } else if (queued.type === 'result') {
    applyResult(draft, queued, record.machine);
  } else if (queued.type === 'timer') {
    const event = restoreEvent(copyJson(queued.event) as SagaEvent);
    applyTransition(draft, queued, runMachine(draft, record.machine, event));
  } else {
    applySignal(draft, queued, record.machine);
  }
}

function runMachine(draft: Draft, state: MachineState, event: AnyEventObject): TransitionResult | undefined {
  return sendEvent(draft.saga.machine, state, event, draft.record.id, draft.now);
}

function applySignal(draft: Draft, queued: QueuedSignal, state: MachineState): void {
  let event: AnyEventObject;
  try {
    event = parseSignal(draft.saga, queued.event, queued.annotations);
  } catch (error) {
    if (queued.validatedVersion === draft.record.version) throw new ContractMismatchError(error);
    // Another version of the saga accepted the signal, and this version does not.
    if (!hasCode(error, 'invalid_input') && !hasCode(error, 'unknown_signal')) throw error;
    dequeueEvent(draft, queued);
    reportUnusedSignal(draft, queued, formatError(error));
    return;
  }
  trackSignal(draft, queued.event, event);
  const transition = runMachine(draft, state, event);
  if (transition?.taken === false) {
    dequeueEvent(draft, queued);
    reportUnusedSignal(draft, queued, 'A guard refused the signal.');
    return;
  }
  applyTransition(draft, queued, transition, () => draft.appendHistory({ type: 'signal_taken', name: event.type }));
}

function applyResult(draft: Draft, queued: QueuedEvent & { type: 'result' }, state: MachineState): void {
  const { invokeId } = queued;
  const invocationSteps = draft.steps.filter(selectAwaited(invokeId));
  const failedStep = invocationSteps.find(({ status }) => status === 'failed' || status === 'unsure');
  if (failedStep?.error) {
    applyFailure(draft, queued, state, failedStep, failedStep.error);
    return;
  }
  // Resolving a step as failed sends its undo at once. The step counts as failed whatever the status of that undo.
  const undoneStep = invocationSteps.find(
    ({ undoIssuedAt, status }) => undoIssuedAt !== undefined && status !== 'succeeded',
  );
  if (undoneStep) {
    applyFailure(draft, queued, state, undoneStep, { code: 'operator_failed' });
    return;
  }
  // A retry or a late success has superseded the failure that was queued.
  if (invocationSteps.some(({ status }) => status !== 'succeeded')) {
    dequeueEvent(draft, queued);
    return;
  }
  const definition = resolveConfiguration(draft.saga.machine, state.value).invocations.get(invokeId)?.step;
  const outputs: unknown[] = [];
  for (const step of invocationSteps) {
    try {
      outputs[step.item ?? 0] = readOutput(draft, step, definition);
    } catch (error) {
      if (!hasCode(error, 'invalid_input')) throw error;
      // No schema accepts this output. The step did run, so it fails as `unsure` and its effect is not ignored.
      const failure = { code: 'invalid_output', details: { message: formatError(error) } };
      markStepFailed(draft, draft.editStep(step), failure, true);
      return;
    }
  }
  const output = definition?.fanOut ? outputs : outputs[0];
  const event = { type: `xstate.done.actor.${invokeId}`, output, actorId: invokeId };
  const transition = runMachine(draft, state, event);
  assertNoDeadEnd(draft, invokeId, transition);
  applyTransition(draft, queued, transition, () => {
    for (const step of invocationSteps) draft.editStep(step).awaited = false;
  });
}

function applyFailure(draft: Draft, queued: QueuedEvent, state: MachineState, step: Step, error: Failure): void {
  checkFailure(draft, step, error);
  const { invokeId } = step;
  const event = { type: `xstate.error.actor.${invokeId}`, error: copyJson(error), actorId: invokeId };
  const transition = runMachine(draft, state, event);
  const compensates =
    !transition || (transition.state.ending === 'compensate' && !transition.effects.some(isCommitPoint));
  const pivot = compensates ? draft.steps.find(isPivot) : undefined;
  if (pivot) {
    // The transition is not applied, so that an operator can retry or resolve the step and the saga can continue.
    const message = `Step "${step.name}" failed with "${error.code}" after the irreversible step "${pivot.name}" had run.`;
    draft.record.fault = { cause: 'failed_after_pivot', message, step: step.index };
  } else if (transition) {
    assertNoDeadEnd(draft, invokeId, transition);
    applyTransition(draft, queued, transition, () => stopInvocation(draft, invokeId), error);
  } else {
    beginCompensating(draft, error, getFailureTrigger(error));
  }
}

/** `onAccepted` runs after the effects are validated and before they are applied. `failure` explains a compensation. */
export function applyTransition(
  draft: Draft,
  queued: QueuedEvent | undefined,
  transition: TransitionResult | undefined,
  onAccepted?: () => void,
  failure?: Failure,
): void {
  if (!transition) throw new Error("The machine raised one of XState's own error events");
  const effects = checkEffects(draft, transition.effects);
  const { record } = draft;
  const { state } = transition;
  const changedKeys = findChangedKeys(draft, state);
  if (changedKeys) draft.keys = { ...draft.keys, ...changedKeys };
  if (queued) dequeueEvent(draft, queued);
  onAccepted?.();
  const hasStateChanged =
    state.value !== record.machine?.value && !isDeepStrictEqual(state.value, record.machine?.value);
  if (!record.machine && hasSignals(draft.saga)) record.expiredSignals = [];
  record.machine = state;
  if (hasStateChanged) draft.appendHistory({ type: 'state_entered', state: state.value });
  expireSignals(draft, transition.exited);
  for (const effect of effects) applyEffect(draft, effect);
  if (state.ending === 'compensate')
    beginCompensating(draft, failure, failure ? getFailureTrigger(failure) : 'machine');
  else if (state.ending) stopMachine(draft);
}

function getFailureTrigger({ code }: Failure): Trigger {
  return code === 'operator_failed' ? 'operator' : 'step_failed';
}

function dequeueEvent({ record }: Draft, queued: QueuedEvent): void {
  record.queue = record.queue.filter((other) => other !== queued);
}
