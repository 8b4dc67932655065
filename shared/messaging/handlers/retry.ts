import { setTimeout as sleep } from 'node:timers/promises';
import { getBackoffMs } from '../../util/backoff.ts';
import type { RetryPolicy } from './handler-options.ts';
import type { TransactionExecutor } from './transaction-executor.ts';
import type { TransactionOutcome } from './transaction-task.ts';

type RetryPlan = { delayMs: number; isExhausted: boolean };

/** The backoff after `failedAttempts` failures, including the latest, and whether `policy` allows no more attempts. */
export function planRetry(policy: RetryPolicy, failedAttempts: number, random?: number): RetryPlan {
  return { delayMs: getBackoffMs(policy, failedAttempts, random), isExhausted: failedAttempts >= policy.attempts };
}

const TRANSIENT_RETRY_POLICIES = {
  contention: { attempts: 50, baseMs: 4, maxMs: 250 },
  connection_lost: { attempts: 5, baseMs: 50, maxMs: 1000 },
};

/**
 * Counts the transient failures of one delivery. Contention or a lost connection is rarely caused by the handler, so it
 * is retried in memory, and counts as one failed attempt only when its `TRANSIENT_RETRY_POLICIES` entry is exhausted.
 */
export class TransientFailures {
  readonly #counts = { contention: 0, connection_lost: 0 };

  /**
   * Waits for the backoff if the failure is transient, and returns what the caller must do:
   * - `retry`: run the handler again without counting an attempt.
   * - `requeue`: return the message to the inbox, because the stop deadline of `executor` has passed.
   * - `fail`: count a failed attempt.
   */
  async backOff({ kind }: TransactionOutcome, executor: TransactionExecutor): Promise<'retry' | 'requeue' | 'fail'> {
    if (kind !== 'contention' && kind !== 'connection_lost') return 'fail';
    const { delayMs, isExhausted } = planRetry(TRANSIENT_RETRY_POLICIES[kind], ++this.#counts[kind]);
    if (isExhausted) return 'fail';
    await sleep(delayMs);
    return executor.isPastStopDeadline ? 'requeue' : 'retry';
  }
}
