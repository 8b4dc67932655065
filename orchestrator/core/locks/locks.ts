import type { Failure } from '../../../shared/protocol/requests-and-replies.ts';
import type { Draft } from '../draft.ts';
import { hasEnded, listEffectIndexes, mayHaveEffect, type SagaRecord } from '../record.ts';
import { addDelay } from '../steps/step-transitions.ts';
import { beginCompensating } from '../termination.ts';

/** Used when the saga's version is not deployed, which does not prevent an undo. */
const FALLBACK_STUCK_AFTER_MS = 60_000;

/** A completed child has released its exclusive key, and must acquire the key again before any undo is sent. */
export function requestLockForUndo(draft: Draft): void {
  const { record, now } = draft;
  if (!record.lock || !draft.steps.some(mayHaveEffect)) return;
  const { key } = record.lock;
  const stuckAt = addDelay(now, draft.definition?.stuckAfterMs ?? FALLBACK_STUCK_AFTER_MS);
  record.lock = { key, held: false, stuckAt, undoRequestedAt: now };
  draft.appendHistory({ type: 'lock_requested', key });
}

export function isUndoWaitingForLock({ lock }: SagaRecord): boolean {
  return lock?.held === false && lock.undoRequestedAt !== undefined;
}

/** Whether the saga was a deadlock victim before its machine started. Its parent's step then fails as `deadlock`. */
export function isDeadlockVictim({ machine, failure }: SagaRecord): boolean {
  return machine === undefined && failure?.code === 'deadlock';
}

/** Ends the wait of a child saga that was chosen as the victim of a deadlock. */
export function refuseLock(draft: Draft): void {
  const { record } = draft;
  const { id, lock, parent } = record;
  if (hasEnded(record) || lock?.held !== false || !parent) return;
  draft.appendHistory({ type: 'lock_refused', key: lock.key });
  const message = `Child saga "${id}" needs an exclusive key whose holder waits for an ancestor of that child.`;
  const error: Failure = { code: 'deadlock', details: { message } };
  // A victim ends even if it is paused, since it sends no request. Otherwise it would still be waiting for the key.
  record.paused = undefined;
  if (!isUndoWaitingForLock(record)) {
    beginCompensating(draft, error);
    return;
  }
  // No undo was sent, so the child returns to its ended phase. The parent parks, and a retry requests the key again.
  const wasCompleted = record.machine?.ending === 'complete';
  record.phase = wasCompleted ? 'completed' : 'abandoned';
  record.endedAt = draft.now;
  record.failure = undefined;
  record.parked = undefined;
  draft.appendHistory(
    wasCompleted ? { type: 'completed' } : { type: 'abandoned', remaining: listEffectIndexes(record) },
  );
  const { sagaId, stepId, round } = parent;
  const reply = { kind: 'undo', sagaId, stepId, round, outcome: 'failed', error } as const;
  draft.mailboxMessages.push({ to: sagaId, input: { type: 'reply', reply } });
}
