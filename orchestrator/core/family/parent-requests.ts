import type { Draft } from '../draft.ts';
import type { AncestorInput, Input } from '../input.ts';
import { compensateSaga, getIrreversibleSteps, hasRetryableWork, retrySaga } from '../operator/operator-actions.ts';
import { hasEnded, mayHavePassedPivot } from '../record.ts';
import { setStepStatus } from '../steps/step-transitions.ts';
import { abandonSaga, beginCompensating, notifyChildren, replyToParent } from '../termination.ts';
import { listPauseOwners, setPause } from './family.ts';

/** Applies a parent's `undo`, `fence` or `close` request to the child saga that is the parent's step. */
export function applyParentRequest(draft: Draft, { kind, round }: Input & { type: 'parent' }): void {
  const { record } = draft;
  if (!record.parent) return;
  record.parent = { ...record.parent, round, asked: kind === 'undo' ? 'undo' : record.parent.asked };
  // A child that may have passed its pivot ignores a fence and continues. Its final reply answers the fence.
  const isAccepted =
    kind === 'undo'
      ? record.phase !== 'abandoned' || record.parent.undoable === true
      : !hasEnded(record) && (kind === 'close' || record.phase === 'compensating' || !mayHavePassedPivot(record));
  draft.appendHistory({ type: isAccepted ? 'cancelled' : 'cancel_refused', reason: `The parent saga sent "${kind}".` });
  if (kind === 'close') {
    if (isAccepted) abandonSaga(draft);
  } else if (isAccepted && record.phase !== 'compensated') {
    if (record.phase === 'abandoned') prepareStepsForUndo(draft);
    beginCompensating(draft, { code: 'cancelled' });
  } else if (hasEnded(record)) {
    replyToParent(draft);
  }
}

/** Marks the steps that an abandoned saga left unsettled as `unsure`, so that `advanceSaga` sends their undo. */
function prepareStepsForUndo(draft: Draft): void {
  for (const step of draft.steps) {
    const isUnsettled = step.status === 'undoing' || (step.status === 'unknown' && step.error?.code !== 'forgotten');
    if (isUnsettled) setStepStatus(draft, draft.editStep(step), step.effect === 'none' ? 'dropped' : 'unsure');
  }
}

/** Applies an action on an ancestor to this saga, and forwards the action to this saga's children. */
export function applyAncestorAction(draft: Draft, input: AncestorInput): void {
  const { record } = draft;
  const { action, ancestorId } = input;
  const isLive = !hasEnded(record);
  const recordAction = (): void => draft.appendHistory({ type: 'ancestor_action', action, ancestorId });
  switch (action) {
    case 'pause':
    case 'resume':
      if (isLive && listPauseOwners(record).includes(ancestorId) !== (action === 'pause')) {
        recordAction();
        setPause(record, ancestorId, action === 'pause');
      }
      notifyChildren(draft, input);
      break;
    case 'retry':
      if (isLive && !record.paused && hasRetryableWork(record)) {
        recordAction();
        retrySaga(draft);
      }
      notifyChildren(draft, input);
      break;
    case 'compensate':
      if (!isLive || (!input.force && !record.forced && getIrreversibleSteps(record).length > 0)) break;
      recordAction();
      compensateSaga(draft, input);
      break;
    case 'abandon':
    case 'resolve-step':
      if (isLive) {
        recordAction();
        abandonSaga(draft, input);
      } else if (action === 'abandon') {
        // An ended saga has a live child if that child's step was resolved as failed.
        notifyChildren(draft, input);
      }
  }
}
