import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import type { Outbox } from '../../shared/messaging/outbox/outbox.ts';
import { getSqlState, isServerUnavailableError, LOCK_NOT_AVAILABLE } from '../../shared/postgres/sql.ts';
import { hasCode } from '../../shared/util/errors.ts';
import type { SagaWriteRow } from '../store/saga-change.ts';
import type { SagaStore } from '../store/saga-store.ts';
import type { PendingWrite } from './queue-entries.ts';
import { createLockTimeoutError, type RowLockWaits } from './row-lock-waits.ts';
import type { SagaQueues } from './saga-queues.ts';

const UNIQUE_VIOLATION = '23505';
/** While a table is locked every write fails, so more would take the pool from the process's other services. */
const MAX_ISOLATED_WRITES = 2;

export interface BatchWriterDependencies {
  store: SagaStore;
  outbox: Outbox;
  queues: SagaQueues;
  rowLockWaits: RowLockWaits;
  /** Whether the engine has jobs outside the batch that is being written. */
  hasOtherJobs(): boolean;
  onCommit(row: SagaWriteRow, generation: number): void;
}

/** Writes decided sagas in one statement, and settles, requeues or rejects the jobs of each. */
export class BatchWriter {
  readonly #dependencies: BatchWriterDependencies;
  readonly #isolatedWrites = new PQueue({ concurrency: MAX_ISOLATED_WRITES });
  /** The relay was told to linger for more messages, so the next write must wake it even if that write has none. */
  #relayExpectsMore = false;

  constructor(dependencies: BatchWriterDependencies) {
    this.#dependencies = dependencies;
  }

  /** `generation` is the timeline's from before the sagas were read. With `isIsolated`, `writes` is one of a failed batch. */
  async write(writes: PendingWrite[], generation: number, isIsolated = false): Promise<void> {
    const { store, outbox, queues, hasOtherJobs, onCommit } = this.#dependencies;
    const rows = writes.map(({ row }) => row);
    const hasMessages = rows.some(({ change }) => change.messages.length > 0);
    for (const { change } of rows) outbox.cachePayloads(change.messages);
    let conflictedIds: Set<string>;
    try {
      const afterCommit = hasMessages && !isIsolated && !hasOtherJobs() ? outbox.createPrefetchStatement() : undefined;
      conflictedIds = new Set(await store.write(rows, isIsolated ? 'minimal' : 'short', { afterCommit, generation }));
    } catch (error) {
      // One saga can fail the statement, as by a lock timeout. Each is then written alone, so that it delays no other.
      const mustSplit = getSqlState(error) !== undefined && !isServerUnavailableError(error);
      for (const write of writes) {
        if (hasCode(error, 'timeline_changed')) queues.requeue(write.queue, true);
        else if (isIsolated) void this.#handleIsolatedFailure(write, generation, error);
        else if (mustSplit) this.#writeIsolated(write, generation, 1);
        else queues.reject(write.queue, error);
      }
      return;
    }
    for (const write of writes) {
      if (conflictedIds.has(write.queue.id)) {
        this.#handleConflict(write);
        continue;
      }
      onCommit(write.row, generation);
      queues.settle(write.queue, write.outcomes);
    }
    if (hasMessages || this.#relayExpectsMore) {
      this.#relayExpectsMore = hasOtherJobs();
      outbox.wake(this.#relayExpectsMore);
    }
  }

  /** A first attempt has the higher `priority`, since most sagas of a failed batch are not blocked themselves. */
  #writeIsolated(write: PendingWrite, generation: number, priority: 0 | 1): void {
    void this.#isolatedWrites.add(() => this.write([write], generation, true), { priority });
  }

  /** The write was skipped, because the saga has changed or another transaction has locked its row. */
  #handleConflict({ queue, outcomes, row }: PendingWrite): void {
    const { queues, rowLockWaits } = this.#dependencies;
    const delayMs = rowLockWaits.recordConflict(queue.id, row.change.before?.serial);
    if (delayMs === 0) {
      queues.requeue(queue, true);
      return;
    }
    const blockedJobs = queue.jobs.filter((job, index) => {
      // The saga exists, so the outcome of a repeated start does not depend on the write.
      const isDecided = job.input?.type === 'start' && !job.input.signal && index < outcomes.length;
      if (isDecided) job.settle(outcomes[index]);
      return !isDecided;
    });
    queue.jobs = rowLockWaits.retainJobs(blockedJobs);
    if (queue.jobs.length === 0) queues.settle(queue, []);
    else setTimeout(() => queues.requeue(queue, true), delayMs);
  }

  async #handleIsolatedFailure(write: PendingWrite, generation: number, error: unknown): Promise<void> {
    const { store, queues, rowLockWaits } = this.#dependencies;
    const { queue, row } = write;
    const sqlState = getSqlState(error);
    // A replica without the saga's version has put a signal with the same key into the mailbox.
    if (sqlState === UNIQUE_VIOLATION && row.change.signalKeys.length > 0) return queues.requeue(queue, true);
    if (sqlState !== LOCK_NOT_AVAILABLE) return queues.reject(queue, error);
    const delayMs = rowLockWaits.getBackoffMs(queue.jobs[0]);
    if (delayMs === undefined) return queues.reject(queue, createLockTimeoutError(`saga "${queue.id}"`));
    await sleep(delayMs);
    // The insert of a repeated start waits for any transaction that has updated the saga, whereas a read does not.
    const isRepeatedStart = !row.change.before && (await store.findSignalTarget(queue.id).catch(() => undefined));
    if (isRepeatedStart) queues.requeue(queue, true);
    else this.#writeIsolated(write, generation, 0);
  }
}
