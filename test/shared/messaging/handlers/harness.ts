import {
  createEventStore,
  createOrchestrator,
  createParticipant,
  createSubscriber,
  defineCommand,
  defineSaga,
  localTransport,
  step,
} from 'sagabox';
import { expect } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import { createUniqueName, startService } from '../../../helpers/database.ts';

export const TRANSACTIONAL_KINDS = ['handle', 'handleBatch', 'compensate', 'subscriber', 'projection'];

export async function runInTransaction(pool, work) {
  const client = await pool.connect();
  try {
    await client.query('begin');
    const result = await work(client);
    await client.query('commit');
    return result;
  } finally {
    client.release(client.getTransactionStatus() !== 'I');
  }
}

/** A saga that runs `command` once, and then completes or, with `finalTag` 'compensate', undoes it. */
export function defineOneStepSaga(command, { finalTag = 'complete', stepOptions, entry } = {}) {
  const machine = setup({ actors: { work: step(command, stepOptions) } }).createMachine({
    context: ({ input }) => input,
    initial: 'working',
    states: {
      working: { entry, invoke: { src: 'work', input: ({ context }) => context, onDone: 'done' } },
      done: { type: 'final', tags: finalTag },
    },
  });
  return defineSaga({ name: 'job', version: 1, input: z.object({ id: z.string() }), machine });
}

/**
 * Starts services in which `body(id, context)` is user code of the given kind, with one attempt. The returned
 * `run(id)` causes one call, and resolves to 'committed' or to the stored text of the failure.
 */
export async function startHandler(kind, { pool, rows }, body, { logger, timeoutMs, entry, stepOptions } = {}) {
  const name = createUniqueName('h');
  const serviceOptions = { pool, transport: localTransport(), logger };
  const options = { retry: { attempts: 1 }, timeoutMs };
  const waitUntil = async (getOutcome) => {
    let outcome;
    await expect.poll(async () => (outcome = await getOutcome()), { interval: 10 }).toBeTruthy();
    return outcome;
  };
  if (kind === 'subscriber' || kind === 'projection') {
    const store = createEventStore({ name, topic: name, ...serviceOptions });
    const append = (id) =>
      runInTransaction(pool, (tx) => store.append(tx, id, { type: 'Noted', data: { id } }, { expectedVersion: 0 }));
    await rows(`create table ${name}_done (id text); grant all on ${name}_done to public`);
    const apply = async ({ data }, context) => {
      await body(data.id, context);
      await context.client.query(`insert into public.${name}_done values ($1)`, [data.id]);
    };
    let getFailure;
    if (kind === 'projection') {
      const projection = store.project({ name, tables: `create table ${name} (id text)`, apply, timeoutMs });
      getFailure = async () => (await projection.status()).error;
    } else {
      const subscriber = createSubscriber({ name: `${name}_s`, ...serviceOptions });
      subscriber.on(name, apply, options);
      await startService(subscriber);
      getFailure = async () => (await subscriber.deadLetters.list({ limit: 1 }))[0]?.reason;
    }
    await startService(store);
    const isDone = async (id) => (await rows(`select from ${name}_done where id = $1`, [id])).length > 0;
    const run = (id) => append(id).then(() => waitUntil(async () => ((await isDone(id)) ? 'committed' : getFailure())));
    return { run };
  }
  const command = defineCommand({ participant: name, name: 'work', input: z.object({ id: z.string() }) });
  const callBody = async ({ id }, context) => void (await body(id, context));
  const doNothing = () => {};
  const participant = createParticipant({ name, ...serviceOptions });
  if (kind === 'compensate') participant.handle(command, { ...options, run: doNothing, compensate: callBody });
  else if (kind !== 'handleBatch') participant[kind](command, { ...options, run: callBody, compensate: doNothing });
  else {
    const run = async (items, context) => {
      // Each item starts from the async context in which the batch handler was called.
      for (const { input } of items) await Promise.resolve().then(() => callBody(input, context));
      return items.map(doNothing);
    };
    participant.handleBatch(command, { ...options, run, compensate: doNothing });
  }
  const finalTag = kind === 'compensate' ? 'compensate' : 'complete';
  const saga = defineOneStepSaga(command, { finalTag, entry, stepOptions });
  const orchestrator = createOrchestrator({ name: `${name}_o`, sagas: [saga], ...serviceOptions });
  await Promise.all([startService(participant), startService(orchestrator)]);
  const run = async (id, tx = undefined) => {
    await orchestrator.startSaga(saga, { id, input: { id }, tx });
    const { status } = await orchestrator.waitFor(id);
    return status === `${finalTag}d` ? 'committed' : JSON.stringify(await orchestrator.getHistory(id));
  };
  return { run, orchestrator, saga };
}

/** A table for handlers to write to. */
export async function createNotes({ rows }) {
  const table = `public.${createUniqueName('notes')}`;
  await rows(`create table ${table} (n serial, note text unique)`);
  return {
    table,
    insertSql: (note) => `insert into ${table} (note) values ('${note}')`,
    list: async () => (await rows(`select note from ${table} order by n`)).map(({ note }) => note),
  };
}
