import pg from 'pg';
import {
  createEventStore,
  createOrchestrator,
  createOutbox,
  createParticipant,
  createSelfListener,
  createSubscriber,
  defineCommand,
  defineSaga,
  step,
} from 'sagabox';
import { setup } from 'xstate';
import { z } from 'zod';
import { migrateSchema } from '../../../shared/postgres/migrate.ts';

const JobInput = z.object({ id: z.string(), extra: z.unknown().optional() });
const writeCommand = defineCommand({ participant: 'worker', name: 'write', input: JobInput, effect: 'none' });
const callCommand = defineCommand({ participant: 'worker', name: 'call', input: JobInput, effect: 'none' });

export const jobSaga = defineSaga({
  name: 'job',
  version: 1,
  input: JobInput,
  machine: setup({ actors: { write: step(writeCommand), call: step(callCommand) } }).createMachine({
    context: ({ input }) => input,
    initial: 'writing',
    states: {
      writing: { invoke: { src: 'write', input: ({ context }) => context, onDone: 'calling' } },
      calling: { invoke: { src: 'call', input: ({ context }) => context, onDone: 'done' } },
      done: { type: 'final', tags: 'complete' },
    },
  }),
});

export const CREATE_EFFECTS_TABLE_SQL = 'create table effects (id text, source text)';
const recordEffect = (client, id, source) => client.query('insert into effects values ($1, $2)', [id, source]);

/**
 * Creates one service of each kind. `getOptions` returns the database and transport options of each service.
 * `receiverOptions` applies to the participant and the subscriber only.
 */
export function createAllServices(getOptions, receiverOptions = {}) {
  const participant = createParticipant({ name: 'worker', ...getOptions(), ...receiverOptions });
  participant.handle(writeCommand, {
    timeoutMs: 5000,
    run: async ({ id }, { client }) => void (await recordEffect(client, id, 'step')),
  });
  participant.handleExternal(callCommand, { timeoutMs: 2000, run: async () => {} });
  const subscriber = createSubscriber({ name: 'listener', ...getOptions(), ...receiverOptions });
  for (const topic of ['news', 'entries']) {
    subscriber.on(
      topic,
      { timeoutMs: 5000 },
      async ({ key }, { client }) => void (await recordEffect(client, key, topic)),
    );
  }
  return {
    participant,
    subscriber,
    orchestrator: createOrchestrator({ sagas: [jobSaga], ...getOptions() }),
    outbox: createOutbox({ name: 'publisher', ...getOptions() }),
    store: createEventStore({ name: 'ledger', topic: 'entries', ...getOptions() }),
  };
}

/** `createAllServices` omits the self-listener, because it requires Kafka. */
export const createTestSelfListener = (options) =>
  createSelfListener({ name: 'self_listener', topic: 'own-events', ...options }).on(async () => {});

/** Creates the tables of `services` without starting them. */
export const migrateServices = (services) =>
  Promise.all(Object.values(services).map(({ service }) => migrateSchema(service.db, service.storage)));

/** Starts a saga, publishes an event and appends an event for each of `ids`, in one transaction on a new connection. */
export async function submitWorkload({ orchestrator, outbox, store }, url, ids) {
  const tx = new pg.Client(url);
  await tx.connect();
  try {
    await tx.query('begin');
    for (const id of ids) {
      await orchestrator.startSaga(jobSaga, { id, input: { id }, tx });
      await outbox.publish(tx, { topic: 'news', key: id, type: 'Published', data: {} });
      await store.append(tx, id, [{ type: 'Appended', data: {} }], { expectedVersion: 0 });
    }
    await tx.query('commit');
  } finally {
    await tx.end();
  }
}

export const createIds = (prefix, count) => Array.from({ length: count }, (_, i) => `${prefix}${i}`);

/** Counts the distinct effects, the duplicate effects and the completed sagas. */
export async function countResults(rows) {
  const [counts] = await rows(`select count(distinct (id, source))::int as effects,
    (count(*) - count(distinct (id, source)))::int as duplicates,
    (select count(*)::int from sagabox_orchestrator.sagas where status = 'completed') as completed from effects`);
  return counts;
}

/** The result of `countResults` when the workload of `idCount` ids has been processed exactly once. */
export const getExpectedCounts = (idCount) => ({ effects: 3 * idCount, duplicates: 0, completed: idCount });
