import { CONTRACT_MISMATCH } from '../../../shared/protocol/requests-and-replies.ts';
import { formatError, SagaboxError } from '../../../shared/util/errors.ts';
import type { Draft } from '../draft.ts';
import type { ContractWait, Step } from '../record.ts';
import { addDelay } from '../steps/step-transitions.ts';

// A stored value that passed another replica's schema and fails this replica's stays at the head of the saga's queue.
// Any replica may process the next tick, so the saga continues once a replica with a matching contract does.

const MIN_RECHECK_MS = 1000;
const MAX_RECHECK_MS = 30_000;

export class ContractMismatchError extends SagaboxError {
  readonly step: number | undefined;

  constructor(cause: unknown, step?: Step) {
    super(CONTRACT_MISMATCH, formatError(cause), { cause });
    this.step = step?.index;
  }
}

/** Schedules a recheck. `previous` is the record's `contractWait` from before this attempt to process the queue. */
export function waitForContract(draft: Draft, { message, step }: ContractMismatchError, previous?: ContractWait): void {
  const { now, record, saga } = draft;
  const isSameWait = previous?.message === message && previous.step === step;
  if (!isSameWait) draft.appendHistory({ type: 'contract_mismatch', message, step });
  const since = isSameWait ? previous.since : now;
  const delayMs = Math.min(Math.max((now - since) / 4, MIN_RECHECK_MS), MAX_RECHECK_MS);
  const recheckAt = isSameWait && previous.recheckAt > now ? previous.recheckAt : addDelay(now, delayMs);
  record.contractWait = { message, step, since, recheckAt, stuckAt: addDelay(since, saga.stuckAfterMs) };
}
