import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { createOutbox, localTransport } from 'sagabox';
import { expect, onTestFinished, test } from 'vitest';
import { createTestDatabase, startService } from '../../../helpers/database.ts';
import { startTestPgBouncer } from '../../../helpers/pgbouncer.ts';
import { launchTestScript, startTestPostgres } from '../../../helpers/services.ts';
import {
  createEvent,
  createRecordingConsumer,
  getFirstDeliveries,
  publishAndCommit,
  range,
  readOutboxMetric,
  SCHEMA,
  startReplica,
  startTraffic,
  startWriter,
} from './harness.ts';

const readShardCounts = async (replicas) =>
  (await Promise.all(replicas.map(({ outbox }) => readOutboxMetric(outbox, 'shards_held')))).sort();

test('replicas share the shards as they start and stop, and send nothing twice', async () => {
  const { pool, rows } = await createTestDatabase();
  const received = [];
  const addReplica = () => startReplica(pool, {}, { receive: async (batch) => received.push(...batch) });
  const replicas = [await addReplica()];
  expect(await readShardCounts(replicas)).toEqual([4]);
  const load = startTraffic((await startWriter(pool)).publish, 16);

  replicas.push(await addReplica(), await addReplica());
  await expect.poll(() => readShardCounts(replicas)).toEqual([1, 1, 2]);
  await expect.poll(() => replicas.every(({ mailer }) => mailer.messages.length > 0)).toBe(true);
  await replicas.shift().outbox.stop();
  await expect.poll(() => readShardCounts(replicas)).toEqual([2, 2]);

  const expected = await load.stop();
  await expect.poll(() => getFirstDeliveries(received)).toEqual(expected);
  expect(received.length).toBe(Object.values(expected).flat().length);
  for (const { outbox } of replicas) await outbox.stop();
  expect(await rows(`select from ${SCHEMA}.outbox_shards where owner is not null`)).toEqual([]);
});

test('a relay that is paused, and later killed, is replaced each time with nothing lost or reordered', async () => {
  const { pool, url, rows } = await createTestDatabase();
  await rows('create table deliveries (n serial, id text, key text, payload bytea)');
  const insertSql =
    'insert into deliveries (id, key, payload) select * from unnest($1::text[], $2::text[], $3::bytea[])';
  // `receive` is called in order but concurrently, so the inserts are chained to keep that order on a pool.
  let recorded = Promise.resolve();
  const receive = (batch) => {
    const columns = ['id', 'key', 'payload'].map((field) => batch.map((message) => message[field]));
    recorded = recorded.then(() => rows(insertSql, columns));
    return recorded;
  };
  const readDeliveries = () => rows('select * from deliveries order by n');
  const outboxLeaseMs = 1500;
  const childRelay = launchTestScript(new URL('relay-process.ts', import.meta.url), {
    args: [url, String(outboxLeaseMs)],
  });
  await childRelay.waitFor(/started/);
  const load = startTraffic((await startWriter(pool)).publish);
  await expect.poll(async () => (await readDeliveries()).length).toBeGreaterThan(0);

  childRelay.freeze();
  const localRelay = await startReplica(pool, {}, { receive }, { outboxLeaseMs });
  await expect.poll(() => localRelay.mailer.messages.length).toBeGreaterThan(0);
  await expect.poll(() => readShardCounts([localRelay])).toEqual([4]);

  // From here on, any write that moves a cursor back fails the test.
  await rows(`create table cursor_regressions (shard int);
    create function record_regression() returns trigger language plpgsql as $$ begin insert into cursor_regressions values (new.shard); return new; end $$;
    create trigger record_regression after update on ${SCHEMA}.outbox_shards for each row
      when (split_part(new.positions -> 0 ->> 'cursor', '/', 3)::int < split_part(old.positions -> 0 ->> 'cursor', '/', 3)::int)
      execute function record_regression()`);
  const staleCursorsSql = `select from ${SCHEMA}.outbox_shards where split_part(positions -> 0 ->> 'cursor', '/', 3)::int <= $1`;
  const [{ max_seq: maxSeq }] = await rows(`select max(seq) as max_seq from ${SCHEMA}.outbox`);
  await expect.poll(() => rows(staleCursorsSql, [maxSeq])).toEqual([]);
  childRelay.thaw();
  await expect.poll(() => readShardCounts([localRelay])).toEqual([2]);

  await childRelay.kill();
  const expected = await load.stop();
  await expect.poll(async () => getFirstDeliveries(await readDeliveries()), { interval: 200 }).toEqual(expected);
  expect(await rows('select * from cursor_regressions')).toEqual([]);
});

test('two hundred idle replicas make few statements, and only the lease holders write', async () => {
  // A transaction left open in any database of a shared server would keep dead rows from being pruned.
  const { url } = await startTestPostgres({ settings: { fsync: 'off' } });
  const pool = new pg.Pool({ connectionString: url, max: 10 }).on('error', () => {});
  onTestFinished(() => pool.end());
  const rows = async (text) => (await pool.query(text)).rows;
  let statementCount = 0;
  pool.on('acquire', () => statementCount++);
  const createReplica = () => createOutbox({ name: 'billing', pool, transport: localTransport() });
  const replicas = range(200).map(() => ({ outbox: createReplica() }));
  onTestFinished(() => Promise.all(replicas.map(({ outbox }) => outbox.stop())).then(() => {}));
  await replicas[0].outbox.start();
  await Promise.all(replicas.map(({ outbox }) => outbox.start()));
  await expect.poll(async () => (await readShardCounts(replicas)).slice(-5)).toEqual([0, 1, 1, 1, 1]);
  // A standby that saw only one owner runs one more renewal at the short interval.
  await sleep(1000);

  const countWrites = async () => Number((await rows(`select sum(token) from ${SCHEMA}.outbox_shards`))[0].sum);
  const before = { statementCount, writes: await countWrites(), at: performance.now() };
  await sleep(4500);
  const writeCount = (await countWrites()) - before.writes;
  const seconds = (performance.now() - before.at) / 1000;
  expect((statementCount - before.statementCount) / seconds / 200).toBeLessThan(0.6);
  // Each write leaves one dead row version, which Postgres prunes from the page without a vacuum.
  expect(writeCount / seconds).toBeLessThan(6);
  const [{ bytes }] = await rows(`select pg_relation_size('${SCHEMA}.outbox_shards')::int as bytes`);
  expect(bytes).toBeLessThanOrEqual(2 * 8192);
});

test('two replicas work through PgBouncer in transaction mode, including retention', {
  tags: ['pgbouncer'],
}, async () => {
  const { url, rows } = await createTestDatabase();
  const connectionString = await startTestPgBouncer(url);
  const pool = new pg.Pool({ connectionString });
  onTestFinished(() => pool.end());
  const received = [];
  const replicas = await Promise.all(
    [{ pool }, { connectionString }].map(async (connectionOptions) => {
      const transport = localTransport();
      await startService(createRecordingConsumer(transport, { receive: async (batch) => received.push(...batch) }));
      const options = { name: 'billing', ...connectionOptions, transport, outbox: { retentionMs: 0 } };
      return { outbox: await startService(createOutbox(options)) };
    }),
  );
  const load = startTraffic((events) => publishAndCommit(pool, replicas[0].outbox, events));
  await expect.poll(() => readShardCounts(replicas)).toEqual([2, 2]);
  const expected = await load.stop();
  await expect.poll(() => getFirstDeliveries(received)).toEqual(expected);
  await expect.poll(() => rows(`select from ${SCHEMA}.outbox limit 1`)).toEqual([]);
  expect(replicas.flatMap(({ outbox }) => outbox.service.getReadinessErrors())).toEqual([]);
});

test('a pool of one connection is enough', async () => {
  const { pool } = await createTestDatabase({ max: 1 });
  const { mailer, publish } = await startReplica(pool, { maxBacklog: 1000, retentionMs: 0 });
  for (const n of range(20)) await publish(createEvent('a', n));
  await expect.poll(mailer.getNumbers).toEqual(range(20));
});
