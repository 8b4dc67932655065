import type { Draft } from './draft.ts';
import { isUndoWaitingForLock } from './locks/locks.ts';
import { getParkReason } from './park-reason.ts';
import { hasEnded, isAwaitingReply, type Step } from './record.ts';
import { memoizeSelector } from './step-list.ts';
import { SendWindow, type WindowLimits } from './steps/send-window.ts';
import { sendAndAwaitReply, setStepStatus } from './steps/step-transitions.ts';
import { endSaga } from './termination.ts';

const isFencing = ({ status }: Step): boolean => status === 'fencing';
const isFencingDetached = (step: Step): boolean => isFencing(step) && !step.awaited;
const isQueued = ({ status }: Step): boolean => status === 'queued';
const isUndoable = ({ effect, status }: Step): boolean => effect === 'compensable' && status === 'succeeded';
const getUndoableGroup = (step: Step): number | undefined => (isUndoable(step) ? step.group : undefined);
/** The step that succeeded last has the lowest rank. */
const getUndoRank = (step: Step): number => (isUndoable(step) ? -(step.order ?? 0) : Infinity);

/** The last stage of every decision: parks the saga, sends the requests that are ready, or ends the saga. */
export function advanceSaga(draft: Draft, limits: WindowLimits): void {
  const { record, steps } = draft;
  if (hasEnded(record)) return;
  // A child that starts with an ancestor's pause must not send its first step.
  if (record.revision === 0 && record.parent?.pausedBy) record.paused = true;
  updateParking(draft);
  if (record.parked || record.paused || isUndoWaitingForLock(record)) return;
  // Until the fence of a detached step is answered, it is unknown whether the saga has passed its pivot.
  if (steps.some(isFencingDetached)) return;
  const window = new SendWindow(draft, limits);
  if (!steps.some(isFencing)) window.send(needsUndo, 'undo');
  if (record.phase === 'compensating') {
    if (steps.some(isAwaitingReply)) continueFanOutUndo(draft, window);
    else undoNextStep(draft, window);
    return;
  }
  sendQueuedSteps(draft, window);
  if (record.machine?.ending === 'complete' && !steps.some(isAwaitingReply)) endSaga(draft, 'completed');
}

/** `record.fault` keeps the machine from running until an operator retries or the saga is migrated. */
export function parkAfterCrashes(draft: Draft, crashCount: number): void {
  const { record } = draft;
  if (hasEnded(record) || record.fault) return;
  const message = `The process crashed ${crashCount} times while it ran this saga, as by running out of memory.`;
  record.fault = { cause: 'machine_crashed', message };
  updateParking(draft);
}

function updateParking(draft: Draft): void {
  const { record } = draft;
  const previousReason = record.parked;
  record.parked = getParkReason(record);
  if (record.parked?.message === previousReason?.message) return;
  draft.appendHistory(record.parked ? { type: 'parked', ...record.parked } : { type: 'unparked' });
}

/** Whether the step must be undone even if the saga completes. */
function needsUndo({ effect, status, awaited, unwanted }: Step): boolean {
  return effect === 'compensable' && !awaited && (status === 'unsure' || (status === 'succeeded' && unwanted === true));
}

/** The key of each selector lists the participants to exclude, separated by spaces. */
function createExcludingSelector(predicate: (step: Step) => boolean): (excluded: string) => (step: Step) => boolean {
  return memoizeSelector((excluded) => {
    const participants = new Set(excluded.split(' '));
    return (step) => predicate(step) && !participants.has(step.participant);
  });
}

const selectUndoingExcept = createExcludingSelector((step) => step.status === 'undoing' || needsUndo(step));
const selectQueuedExcept = createExcludingSelector(isQueued);

/** A command waits for the undos at its participant, so that a new reservation cannot overtake a release. */
function sendQueuedSteps({ steps }: Draft, window: SendWindow): void {
  if (!steps.some(isQueued)) return;
  let undoingParticipants = '';
  for (;;) {
    const undoingStep = steps.find(selectUndoingExcept(undoingParticipants));
    if (!undoingStep) break;
    undoingParticipants += ` ${undoingStep.participant}`;
  }
  window.send(selectQueuedExcept(undoingParticipants), 'run');
}

/** The unanswered step with the highest index has the lowest rank. */
const getAwaitingRank = (step: Step): number => (isAwaitingReply(step) ? -step.index : Infinity);

/** Sends the held undos of a fan-out, if the saga waits only for the undos of that fan-out's other items. */
function continueFanOutUndo({ steps }: Draft, window: SendWindow): void {
  const first = steps.find(isAwaitingReply);
  if (first?.group === undefined || first.status !== 'undoing' || first.unwanted) return;
  if (steps.findMin(getAwaitingRank)?.group === first.group) window.undoItems(getUndoableGroup, first.group);
}

/** Undoes the step that succeeded last, or all items of its fan-out together. Ends the saga if no such step is left. */
function undoNextStep(draft: Draft, window: SendWindow): void {
  const last = draft.steps.findMin(getUndoRank);
  if (last) {
    if (last.group === undefined) sendAndAwaitReply(draft, draft.editStep(last), 'undo');
    else window.undoItems(getUndoableGroup, last.group);
    return;
  }
  for (const step of draft.steps) {
    if (step.effect !== 'irreversible' || (step.status !== 'succeeded' && step.status !== 'unknown')) continue;
    setStepStatus(draft, draft.editStep(step), 'remains');
    draft.appendHistory({ type: 'step_remains', step: step.index });
  }
  endSaga(draft, 'compensated');
}
