// Times the event store and the self-listener, each on a small and a large input.
// Usage: npm run bench:events [-- --json]. It starts its own Postgres and Kafka.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import pg from 'pg';
import { createEventStore, createSelfListener, type EventStore, type ProjectionDefinition } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { startKafka, startPostgres } from '../scripts/services/index.ts';
import { measureSeconds, runConcurrently } from './measurement.ts';
import { printMachine, printTable } from './table.ts';

const { values: args } = parseArgs({ options: { json: { type: 'boolean' } } });
const [postgres, kafka] = await Promise.all([startPostgres(), startKafka({ jvm: ['-Xmx1g'] })]);
const pool = new pg.Pool({ connectionString: postgres.url, max: 20 });
const transport = kafkaTransport({ brokers: kafka.brokers });
const results: { work: string; input: string; eventsPerSecond: number; ms: number }[] = [];

async function recordTiming(work: string, input: string, events: number, run: () => Promise<unknown>): Promise<void> {
  const ms = 1000 * (await measureSeconds(run));
  results.push({ work, input, eventsPerSecond: Math.round((1000 * events) / ms), ms: Number(ms.toFixed(1)) });
}

async function assertRowCount(table: string, count: number): Promise<void> {
  const actualCount = Number((await pool.query(`select count(*) from ${table}`)).rows[0].count);
  if (actualCount !== count) throw new Error(`Expected ${count} rows in ${table}, but found ${actualCount}.`);
}

async function appendEvents(store: EventStore, stream: string, count: number, bytes: number): Promise<void> {
  const client = await pool.connect();
  const events = Array.from({ length: count }, () => ({ type: 'Noted', data: 'x'.repeat(bytes - 2) }));
  await client.query('begin');
  await store.append(client, stream, events, { expectedVersion: 'any' });
  await client.query('commit');
  client.release();
}

async function waitUntilPublished(store: EventStore): Promise<void> {
  while ((await store.backlog()).size > 0) await sleep(20);
}

async function measureAppends(): Promise<void> {
  const store = createEventStore({ name: 'appends', pool, transport, topic: 'appends' });
  await store.start();
  await runConcurrently(3000, 16, (index) => appendEvents(store, `warm-${index}`, 1, 250));
  await waitUntilPublished(store);
  for (const [count, bytes] of [
    [5000, 250],
    [500, 100_000],
  ] as const) {
    await recordTiming('append and publish, 16 writers', `${count} of ${bytes} B`, count, async () => {
      await runConcurrently(count, 16, (index) => appendEvents(store, `stream-${index % 1000}`, 1, bytes));
      await waitUntilPublished(store);
    });
  }
  await assertRowCount('sagabox_appends.events', 8500);
  await store.stop();
}

async function measureLoadsAndProjections(eventCount: number): Promise<void> {
  const name = `history${eventCount}`;
  const createStore = (): EventStore =>
    createEventStore({ name, pool, transport, topic: name, outbox: { relay: false } });
  const store = createStore();
  await store.start();
  await runConcurrently(eventCount / 1000, 1, () => appendEvents(store, 'long', 1000, 250));
  const reducer = { name: 'count', version: 1, initial: (): number => 0, apply: (count: number): number => count + 1 };
  for (const [work, eventsRead] of Object.entries({ 'load, no snapshot': eventCount, 'load, from a snapshot': 0 })) {
    await recordTiming(work, `${eventCount} events`, eventsRead, async () => {
      const { state } = await store.load('long', reducer);
      if (state !== eventCount) throw new Error(`Expected the state ${eventCount}, but loaded ${state}.`);
    });
  }
  await store.stop();

  const applyMethods: Record<string, Partial<ProjectionDefinition>> = {
    apply: { apply: ({ version }, { client }) => client.query('insert into seen values ($1)', [version]) },
    applyBatch: {
      applyBatch: (events, { client }) =>
        client.query('insert into seen select unnest($1::int[])', [events.map(({ version }) => version)]),
    },
  };
  for (const [methodName, definition] of Object.entries(applyMethods)) {
    const projectionStore = createStore();
    const schema = `${name}_${methodName.toLowerCase()}`;
    const projection = projectionStore.project({
      name: methodName,
      schema,
      tables: 'create table seen (n int primary key)',
      ...definition,
    });
    await recordTiming(`project, ${methodName}`, `${eventCount} events`, eventCount, async () => {
      await projectionStore.start();
      while ((await projection.status()).applied < eventCount) await sleep(eventCount > 1000 ? 100 : 5);
    });
    await assertRowCount(`${schema}.seen`, eventCount);
    await projectionStore.stop();
  }
}

async function measureSelfListener(): Promise<void> {
  await pool.query('create table notes (id text primary key)');
  const service = createSelfListener({ name: 'notes', connectionString: postgres.url, transport, topic: 'notes' });
  service.on(({ id }, { client }) => client.query('insert into notes values ($1)', [id]));
  await service.start();
  const publishAndWait = async (index: number, bytes: number): Promise<void> =>
    service.waitFor((await service.publish({ key: `note-${index}`, type: 'Noted', data: 'x'.repeat(bytes - 2) })).id);
  await runConcurrently(3000, 64, (index) => publishAndWait(index, 250));
  for (const [count, bytes, concurrency] of [
    [300, 250, 1],
    [10_000, 250, 256],
    [500, 100_000, 64],
  ] as const) {
    const work = `listen to yourself and wait, ${concurrency} at a time`;
    await recordTiming(work, `${count} of ${bytes} B`, count, () =>
      runConcurrently(count, concurrency, (index) => publishAndWait(index, bytes)),
    );
  }
  await assertRowCount('notes', 13_800);
  await service.stop();
}

try {
  await measureAppends();
  await measureLoadsAndProjections(1000);
  await measureLoadsAndProjections(100_000);
  await measureSelfListener();
  if (args.json) console.log(JSON.stringify(results));
  else {
    printMachine();
    const rows = results.map(({ work, input, eventsPerSecond, ms }) => [work, input, eventsPerSecond || '', `${ms}`]);
    printTable(['Work', 'Input', 'Events/s', 'Time, ms'], rows);
  }
} finally {
  await pool.end();
  await Promise.all([postgres.close(), kafka.close()]);
}
