// Waiting for a saga whose row a caller's open transaction has locked. Every wait ends after `timeouts.sagaLockMs`.

import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { getSqlState, LOCK_NOT_AVAILABLE } from '../../shared/postgres/sql.ts';
import type { ServiceContext } from '../../shared/service/context.ts';
import { SagaboxError } from '../../shared/util/errors.ts';
import type { SagaStore } from '../store/saga-store.ts';
import { PendingJob } from './queue-entries.ts';

const DEADLOCK_DETECTED = '40P01';
const BACKOFF = { minMs: 5, maxMs: 500 };
const STOPPING_TIMEOUT_MS = 500;
/** A transaction that needs the locks holds a pool connection while it waits, so it sleeps longer than it waits. */
const LOCKING_ATTEMPT = { lockTimeoutMs: 300, retryDelayMs: 700 };

const ignoreResult = (): void => {};

export function createLockTimeoutError(lockedRows: string): SagaboxError {
  const message = `Timed out waiting for a lock on ${lockedRows}. Look for an open transaction that was passed as \`tx\`.`;
  return new SagaboxError('database_timeout', message);
}

/** Runs `lockAndWrite` in a transaction, and repeats the transaction while one of its rows is locked. */
export async function retryWhileLocked<Result>(
  { db, timeouts }: ServiceContext,
  lockedRows: string,
  lockAndWrite: (client: pg.ClientBase) => Promise<Result>,
): Promise<Result> {
  const deadline = performance.now() + timeouts.sagaLockMs;
  while (performance.now() < deadline) {
    try {
      return await db.transaction(async (client) => {
        await client.query(`set local lock_timeout = ${LOCKING_ATTEMPT.lockTimeoutMs}`);
        return lockAndWrite(client);
      });
    } catch (error) {
      if (getSqlState(error) !== LOCK_NOT_AVAILABLE && getSqlState(error) !== DEADLOCK_DETECTED) throw error;
      await sleep(LOCKING_ATTEMPT.retryDelayMs);
    }
  }
  throw createLockTimeoutError(lockedRows);
}

function computeDelayMs(waitedMs: number): number {
  return Math.min(Math.max(waitedMs / 4, BACKOFF.minMs), BACKOFF.maxMs);
}

/** The backoff of the engine's jobs. Its write skips a locked row, so a waiting job holds no connection and no batch. */
export class RowLockWaits {
  isStopping = false;
  readonly #store: SagaStore;
  readonly #timeoutMs: number;
  /** For each saga whose last write was skipped, the `serial` that the write expected. */
  readonly #conflicts = new Map<string, { serial: number; firstAt: number; isLocked: boolean }>();

  constructor(store: SagaStore, timeoutMs: number) {
    this.#store = store;
    this.#timeoutMs = timeoutMs;
  }

  /** Returns the delay before the next attempt. Two conflicts on one `serial` mean that the row is locked. */
  recordConflict(id: string, serial: number | undefined): number {
    if (serial === undefined) return 0;
    const previous = this.#conflicts.get(id);
    if (previous?.serial !== serial) {
      this.#conflicts.set(id, { serial, firstAt: performance.now(), isLocked: false });
      return 0;
    }
    previous.isLocked = true;
    return computeDelayMs(performance.now() - previous.firstAt);
  }

  clearConflict(id: string): void {
    if (this.#conflicts.size > 0) this.#conflicts.delete(id);
  }

  /** Returns the delay before the blocked `job` is attempted again, or `undefined` if `job` has timed out. */
  getBackoffMs(job: PendingJob | undefined): number | undefined {
    if (!job) return undefined;
    job.blockedAt ??= performance.now();
    const waitedMs = performance.now() - job.blockedAt;
    return waitedMs < (this.isStopping ? STOPPING_TIMEOUT_MS : this.#timeoutMs) ? computeDelayMs(waitedMs) : undefined;
  }

  /** Returns the jobs to attempt again, and rejects those that have timed out. */
  retainJobs(jobs: readonly PendingJob[]): PendingJob[] {
    return jobs.flatMap((job) => {
      const retained = this.#detachJob(job);
      if (this.getBackoffMs(retained) !== undefined) return retained;
      retained.reject(createLockTimeoutError(`saga "${job.id}"`));
      return [];
    });
  }

  detachIfLocked(job: PendingJob): PendingJob {
    return this.#conflicts.size > 0 && this.#conflicts.get(job.id)?.isLocked ? this.#detachJob(job) : job;
  }

  /**
   * The scheduler and the reply inbox serve every saga, and must not wait for one. Their job is settled now, and
   * replaced by one that is not awaited. If the replacement fails, the scheduler claims the timer or the message again.
   */
  #detachJob(job: PendingJob): PendingJob {
    const { id, input } = job;
    if (input?.type === 'reply') {
      this.#store.enqueue(id, input, undefined, job.generation).then(() => job.resolve(undefined), job.reject);
      return new PendingJob({ id }, ignoreResult, ignoreResult);
    }
    if (job.resolve === ignoreResult || (input && input.type !== 'tick')) return job;
    job.resolve(undefined);
    return new PendingJob(job, ignoreResult, ignoreResult);
  }
}
