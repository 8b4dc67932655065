import pg from 'pg';
import { kafkaTransport } from 'sagabox/kafka';
import { expect, onTestFinished, test } from 'vitest';
import { createUniqueName, startService } from '../../helpers/database.ts';
import { createLatch } from '../../helpers/latch.ts';
import { startTestPgBouncer } from '../../helpers/pgbouncer.ts';
import { createIds, createParticipantHarness, useSharedDatabase, waitForever } from './harness.ts';

const database = useSharedDatabase();

test('on Kafka, a hung and a failing command do not delay those behind them in the partition', async () => {
  const transport = kafkaTransport({ brokers: process.env.KAFKA_BROKERS, topicPrefix: `${createUniqueName('t')}.` });
  const harness = await createParticipantHarness(database, transport);
  await startService(
    harness.createParticipant({ stopTimeoutMs: 1000 }).handle(harness.defineCommand({ effect: 'none' }), {
      timeoutMs: 600_000,
      retry: { baseMs: 600_000 },
      run: ({ sku }) =>
        sku === 'hung' ? waitForever() : sku === 'failing' ? Promise.reject(new Error('down')) : { n: 1 },
    }),
  );
  const send = (...sagaIds) =>
    harness.deliver(...sagaIds.map((id) => ({ ...harness.createMessage(id), key: 'one partition' })));
  await send('hung', 'failing', 'first');
  await harness.waitForReply('first');
  await expect.poll(() => harness.countRows('inbox_pending')).toBe(2);
  const laterIds = createIds(50);
  await send(...laterIds);
  for (const id of laterIds) expect(await harness.waitForReply(id)).toMatchObject({ outcome: 'succeeded' });
  expect([harness.getFinalReplies('hung'), harness.getFinalReplies('failing')]).toEqual([[], []]);
});

test('a database outage counts as no attempt, and loses no result of an external handler', async () => {
  const harness = await createParticipantHarness(database);
  const admin = new pg.Client(process.env.DATABASE_URL);
  await admin.connect();
  const allowConnections = (isAllowed) => admin.query(`alter database ${database.name} allow_connections ${isAllowed}`);
  onTestFinished(() => allowConnections(true).finally(() => admin.end()));
  const [outageStarted, transactionalEntered, externalEntered] = [createLatch(), createLatch(), createLatch()];
  let callCount = 0;
  const retry = { attempts: 1 };
  const participant = harness
    .createParticipant({ connectionString: database.url })
    .handle(harness.defineCommand({ effect: 'none' }), {
      retry,
      async run({ sku }, { client }) {
        transactionalEntered.open();
        await outageStarted.opened;
        return harness.insertEffect(client, sku);
      },
    })
    .handleExternal(harness.defineCommand({ name: 'call', effect: 'none' }), {
      retry,
      async run() {
        externalEntered.open();
        await outageStarted.opened;
        return { n: ++callCount };
      },
    });
  await startService(participant);
  const sent = [harness.send('before'), harness.send('external', { command: 'call' })];
  await Promise.all([transactionalEntered.opened, externalEntered.opened]);
  await allowConnections(false);
  const terminateBackends = () =>
    admin.query('select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = $1', [database.name]);
  await terminateBackends();
  outageStarted.open();
  sent.push(harness.send('during'));
  // A connection that was already authorized may not be in pg_stat_activity yet, and would keep the inbox working.
  await expect
    .poll(() => terminateBackends().then(() => participant.service.getReadinessErrors().join()))
    .toMatch(/The inbox .* is failing/);
  await allowConnections(true);
  await Promise.all(sent);
  for (const id of ['before', 'during', 'external'])
    expect(await harness.waitForReply(id)).toMatchObject({ outcome: 'succeeded' });
  expect([await harness.getEffects('before'), await harness.getEffects('during'), callCount]).toEqual([
    ['run'],
    ['run'],
    1,
  ]);
  await expect.poll(() => participant.service.getReadinessErrors()).toEqual([]);
});

test('through PgBouncer in transaction mode, commands are retried, timed out and undone as they are directly', {
  tags: ['pgbouncer'],
}, async () => {
  const harness = await createParticipantHarness(database);
  await startService(
    harness
      .createParticipant({ connectionString: await startTestPgBouncer(database.url) })
      .handle(harness.defineCommand(), {
        retry: { baseMs: 1 },
        timeoutMs: 1000,
        async run({ sku }, { client, attempt }) {
          const output = await harness.insertEffect(client, sku);
          if (attempt === 1) await client.query(sku === 'slow' ? 'select pg_sleep(600)' : 'select 1 / 0');
          return output;
        },
        compensate: ({ sku }, { client }) => harness.insertEffect(client, sku, 'undo'),
      }),
  );
  await Promise.all(
    ['slow', ...createIds(30)].map(async (id) => {
      await harness.sendAndWait(id);
      await harness.sendAndWait(id, { kind: 'undo' });
      expect(await harness.getEffects(id)).toEqual(['run', 'undo']);
    }),
  );
  const sleepingBackendsSql = "select from pg_stat_activity where datname = $1 and wait_event = 'PgSleep'";
  await expect.poll(() => database.rows(sleepingBackendsSql, [database.name])).toEqual([]);
});
