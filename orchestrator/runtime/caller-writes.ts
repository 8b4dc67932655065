// Writes on the client of a caller's open transaction, which commit or roll back with the caller's own writes.
import type pg from 'pg';
import { afterTransaction } from '../../shared/postgres/caller-transaction.ts';
import type { Decision } from '../core/draft.ts';
import { hasEnded } from '../core/record.ts';
import { SagaWriteRow, type StoredSaga } from '../store/saga-change.ts';
import type { Runtime } from './runtime.ts';
import { type JobOutcome, RejectedInput, type SagaJob } from './saga-transaction.ts';

export async function startInTransaction(
  { engine, store, wakeLoops }: Runtime,
  client: pg.ClientBase,
  job: SagaJob,
): Promise<Decision | undefined> {
  // The first attempt assumes that the id is new. If the insert conflicts, the next one decides on the stored saga.
  for (let stored: StoredSaga | undefined; ; stored = await store.find(job.id, client)) {
    const { change, outcomes } = engine.decideJobs({ stored, mailbox: [] }, [job]);
    const [outcome] = outcomes;
    if (outcome instanceof RejectedInput) throw outcome.error;
    if (!change) return outcome;
    if ((await store.write([new SagaWriteRow(change)], 'unlimited', { client })).length > 0) continue;
    afterTransaction(client, wakeLoops);
    return outcome;
  }
}

/** Applies a signal or cancellation. The saga's row stays locked, so no other input is applied before the commit. */
export async function submitInTransaction(
  runtime: Runtime,
  client: pg.ClientBase,
  job: SagaJob,
): Promise<Decision | undefined> {
  const outcome = (await submitAllInTransaction(runtime, client, [job])).get(job.id);
  if (outcome instanceof RejectedInput) throw outcome.error;
  return outcome;
}

/** As `submitInTransaction`, for one job of each of several sagas, which share statements. Returns the outcomes by id. */
export async function submitAllInTransaction(
  runtime: Runtime,
  client: pg.ClientBase,
  jobs: readonly SagaJob[],
): Promise<Map<string, JobOutcome>> {
  const { engine, store } = runtime;
  const outcomesById = new Map<string, JobOutcome>();
  let batch = jobs;
  while (batch.length > 0) {
    const ids = batch.map(({ id }) => id);
    await store.lockSagas(ids, client);
    // A shared load omits large sagas, so that only one is in memory at a time.
    const loadedById = await store.loadForInputs(ids, batch, client, {
      onLargeSaga: ids.length > 1 ? () => {} : undefined,
    });
    const rows: SagaWriteRow[] = [];
    for (const job of batch) {
      const loaded = loadedById.get(job.id);
      if (!loaded) continue;
      const { change, outcomes } = engine.decideJobs(loaded, [job]);
      outcomesById.set(job.id, outcomes[0]);
      if (change) rows.push(new SagaWriteRow(change));
    }
    // Only another call in the same transaction can have written a saga since the load.
    const conflictedIds = rows.length > 0 ? await store.write(rows, 'unlimited', { client }) : [];
    for (const id of conflictedIds) outcomesById.delete(id);
    const writtenRows = rows.filter(({ after }) => outcomesById.has(after.record.id));
    if (writtenRows.length > 0) notifyAfterTransaction(runtime, client, writtenRows);
    const remainingJobs = jobs.filter(({ id }) => !outcomesById.has(id));
    batch = loadedById.size > 0 ? remainingJobs : remainingJobs.slice(0, 1);
  }
  return outcomesById;
}

/** Calls `Engine.notifyCommitted` when the transaction of `client` has ended, unless it has rolled back. */
export function notifyAfterTransaction(
  { engine, store, wakeLoops }: Runtime,
  client: pg.ClientBase,
  rows: readonly SagaWriteRow[],
): void {
  afterTransaction(client, wakeLoops);
  for (const { after } of rows) engine.evictSaga(after.record.id);
  // Other rows have nothing for metrics, logs or waiters, so the query in `isCommitted` is skipped.
  const reportedRows = rows.filter(
    ({ change: { record, consumedMailboxIds } }) => hasEnded(record) || record.parked || consumedMailboxIds.length > 0,
  );
  // One statement wrote `rows`, so the history row of any of them shows whether all were committed.
  const checkedRow = reportedRows.find(({ entries }) => entries !== null);
  if (!checkedRow) return;
  afterTransaction(client, () => {
    store
      .isCommitted(checkedRow)
      .then((isCommitted) => isCommitted && engine.notifyCommitted(reportedRows))
      .catch(() => {});
  });
}
