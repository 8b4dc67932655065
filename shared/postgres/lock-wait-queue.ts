import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import type pg from 'pg';
import { getBackoffMs } from '../util/backoff.ts';
import type { Database } from './database.ts';
import { getSqlState, LOCK_NOT_AVAILABLE } from './sql.ts';

const LOCK_TIMEOUT_SQL = 'set local lock_timeout = 50';
const MAX_CONNECTIONS = 3;
const BACKOFF = { baseMs: 20, maxMs: 250 };

type Work<T> = (client: pg.PoolClient) => Promise<T>;

export const isLockTimeout = (error: unknown): boolean => getSqlState(error) === LOCK_NOT_AVAILABLE;

/** Runs `work` in a transaction that fails after a short wait for a lock. */
export function runWithLockTimeout<T>(db: Database, work: Work<T>): Promise<T> {
  return db.transaction(async (client) => {
    await client.query(LOCK_TIMEOUT_SQL);
    return work(client);
  });
}

/**
 * Runs transactions whose rows an application's transaction may have locked for long. They wait in memory between short
 * attempts, so that any number of them leaves the pool to other work. Those with the same `id` run in order.
 */
export class LockWaitQueue {
  readonly #db: Database;
  readonly #maxWaitMs: number;
  readonly #attempts = new PQueue({ concurrency: MAX_CONNECTIONS });
  /** Resolves when the last queued transaction of that id has ended. */
  readonly #tailsById = new Map<string, Promise<unknown>>();

  /** A transaction that has no lock after `maxWaitMs` throws its lock timeout. */
  constructor(db: Database, maxWaitMs: number = db.queryTimeoutMs) {
    this.#db = db;
    this.#maxWaitMs = maxWaitMs;
  }

  has(id: string): boolean {
    return this.#tailsById.has(id);
  }

  /** As `enqueue`, after one immediate attempt. */
  async run<T>(id: string, work: Work<T>): Promise<T> {
    try {
      if (!this.has(id)) return await runWithLockTimeout(this.#db, work);
    } catch (error) {
      if (!isLockTimeout(error)) throw error;
    }
    return this.enqueue(id, work);
  }

  enqueue<T>(id: string, work: Work<T>): Promise<T> {
    const deadline = performance.now() + this.#maxWaitMs;
    const result = Promise.resolve(this.#tailsById.get(id)).then(() => this.#retryUntil(deadline, work));
    const tail: Promise<unknown> = Promise.allSettled([result]).then(
      () => this.#tailsById.get(id) === tail && this.#tailsById.delete(id),
    );
    this.#tailsById.set(id, tail);
    return result;
  }

  async #retryUntil<T>(deadline: number, work: Work<T>): Promise<T> {
    for (let failureCount = 1; ; failureCount++) {
      try {
        return await this.#attempts.add(() => runWithLockTimeout(this.#db, work));
      } catch (error) {
        if (!isLockTimeout(error) || performance.now() >= deadline) throw error;
      }
      await sleep(getBackoffMs(BACKOFF, failureCount));
    }
  }
}
