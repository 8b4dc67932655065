import type { Reply } from '../../../shared/protocol/requests-and-replies.ts';
import { isAwaitingReply, type Step } from '../record.ts';

/**
 * Whether `reply` repeats what `step` already records. There is no table of processed replies: this comparison
 * deduplicates them. A duplicate changes nothing, so it causes no write.
 */
export function isDuplicateReply(step: Step, reply: Reply): boolean {
  if (step.resolvedBy !== undefined) return false;
  switch (reply.outcome) {
    case 'succeeded':
      return step.order !== undefined;
    case 'failed':
      // A failure from before an operator's retry does not apply to the current round.
      if (reply.round < step.round) return true;
      return reply.kind === 'undo'
        ? step.status === 'undo_failed'
        : !isAwaitingReply(step) && step.error?.code === reply.error.code;
    case 'undone':
    case 'not_run':
      return step.status === 'undone' || step.status === 'dropped' || step.status === 'failed';
    default:
      return step.status === 'unknown';
  }
}
