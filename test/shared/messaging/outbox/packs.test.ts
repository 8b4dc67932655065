import { randomUUID } from 'node:crypto';
import { createOutbox } from 'sagabox';
import { expect, onTestFinished, test, vi } from 'vitest';
import { buildPublicationModule } from '../../../../shared/messaging/outbox/debezium.ts';
import {
  buildInsertMessagesSql,
  buildMessageParameters,
  MESSAGE_ARGS,
  rowToMessage,
} from '../../../../shared/messaging/outbox/message-sql.ts';
import { PayloadCache } from '../../../../shared/messaging/outbox/payload-cache.ts';
import { OutboxReader } from '../../../../shared/messaging/outbox/reader.ts';
import { buildOutboxMigrations } from '../../../../shared/messaging/outbox/schema.ts';
import { buildMigrationStatements } from '../../../../shared/postgres/migrate.ts';
import { buildPageFunction, START_CURSOR } from '../../../../shared/postgres/snapshot-cursor.ts';
import { defineStoredFunction } from '../../../../shared/postgres/stored-function.ts';
import { createTestDatabase, startService } from '../../../helpers/database.ts';
import {
  beginTransaction,
  countRows,
  createEvent,
  createRecordingBroker,
  createRequest,
  getFirstDeliveries,
  getOutboxComponent,
  range,
  readOutboxMetric,
  SCHEMA,
  startWriter,
} from './harness.ts';

const QUOTED_SCHEMA = `"${SCHEMA}"`;
const createRequests = (count) => range(count).map((n) => createRequest(`k${n}`, n));

async function createPackFixture(getRejection) {
  const database = await createTestDatabase();
  const { pool } = database;
  const writer = await startWriter(pool);
  const broker = createRecordingBroker(getRejection);
  const startRelay = () => startService(createOutbox({ name: 'billing', pool, transport: broker.transport }));
  return { ...database, ...writer, broker, startRelay, component: getOutboxComponent(writer.outbox) };
}

async function createPreviousSchema(rows, ...modules) {
  const outbox = { name: 'outbox', migrations: buildOutboxMigrations(QUOTED_SCHEMA).slice(0, 1), functions: [] };
  await rows(buildMigrationStatements(QUOTED_SCHEMA, [outbox, ...modules]).join(';'));
}

test('every header and payload byte of a request or reply is relayed unchanged, whether or not it is packed', async () => {
  const { rows, component, broker, startRelay } = await createPackFixture();
  const packedOverrides = [
    {},
    { topic: 'sagabox.a.b.replies', type: 'sagabox.reply', causationId: randomUUID() },
    { correlationId: 'root', traceparent: '00-ab-cd-01', tracestate: 'a=b', metadata: { tenant: 'é\t\0' } },
    { payload: Buffer.from(JSON.stringify(['\t\n\x10\0🔑', { a: 1, validated: true }, { a: 2, validated: true }])) },
    { payload: Buffer.alloc(0) },
  ];
  const ordinaryOverrides = [
    { id: 'ID' },
    { causationId: randomUUID().toUpperCase().replace(/^./, 'A') },
    { correlationId: undefined },
    { tracestate: 'a=b,\tc=d' },
    { tracestate: '' },
    { topic: 'sagabox.stock.replies' },
    { dataVersion: 2 },
    { payload: Buffer.from('{\n"a":"\x10"}') },
    { payload: Buffer.from([0xff, 0xfe]) },
    { payload: Buffer.alloc(5000, 'x') },
  ];
  const messages = [...packedOverrides, ...ordinaryOverrides].map((overrides, n) =>
    createRequest(`ключ $& "${n}" 🔑`, n, overrides),
  );
  await component.write(messages);
  expect(await rows(`select count(*)::int, count(id)::int as ordinary from ${SCHEMA}.outbox`)).toEqual([
    { count: 1 + ordinaryOverrides.length, ordinary: ordinaryOverrides.length },
  ]);
  await startRelay();
  await expect.poll(() => broker.messages.length).toBe(messages.length);
  expect(broker.messages.map((message) => ({ ...message }))).toEqual(messages);
  const viewRows = await rows(`select * from ${SCHEMA}.outbox_messages order by seq`);
  expect(viewRows.map((row) => ({ ...rowToMessage(row) }))).toEqual(messages);
});

test('two replicas divide the messages of a pack by shard', async () => {
  const { component, broker, startRelay } = await createPackFixture();
  const replicas = [await startRelay(), await startRelay()];
  const readMetrics = (name) => Promise.all(replicas.map((replica) => readOutboxMetric(replica, name)));
  await expect.poll(() => readMetrics('shards_held')).toEqual([2, 2]);
  await component.write(createRequests(50));
  await expect.poll(() => broker.getNumbers().sort((a, b) => a - b)).toEqual(range(50));
  expect(Math.min(...(await readMetrics('sent_total')))).toBeGreaterThan(0);
});

test('the relay does not read back a large payload that its process has written, or send one that was rolled back', async () => {
  const { pool, component, broker, startRelay } = await createPackFixture();
  const relayComponent = getOutboxComponent(await startRelay());
  const [rolledBack, local, remote] = range(3).map((n) => createRequest('a', n, { payload: Buffer.alloc(100_000, n) }));
  const client = await beginTransaction(pool);
  await relayComponent.write([rolledBack], client);
  await client.query('rollback');
  // The cache's entries must not expire on a slow machine.
  const expirySpy = vi.spyOn(PayloadCache.prototype, 'deleteExpired').mockReturnValue();
  onTestFinished(() => expirySpy.mockRestore());
  await client.query('begin');
  await relayComponent.write([local], client);
  // Once `remote` has arrived, no read that began before `local` was cached is still running.
  await component.write([remote]);
  await expect.poll(() => broker.messages.length).toBe(1);
  await client.query('commit');
  await expect.poll(() => broker.messages.map(({ id }) => id)).toEqual([remote.id, local.id]);
  expect(broker.messages[0].payload.equals(remote.payload)).toBe(true);
  expect(broker.messages[1].payload === local.payload).toBe(true);
});

test('a page that is discarded and read again still takes its large payloads from the cache', async () => {
  const { outbox, component } = await createPackFixture();
  const reader = new OutboxReader(outbox.service.db);
  onTestFinished(() => reader.payloadCache.deleteExpired(0));
  const message = createRequest('a', 0, { payload: Buffer.alloc(100_000) });
  reader.payloadCache.add([message]);
  await component.write([message]);
  const groups = [{ cursor: START_CURSOR, shards: [0], routes: [] }];
  const readPayload = async () =>
    (await reader.readPages({ groups, allGroups: groups, shardCount: 1 }))[0].rows[0].payload;
  expect([await readPayload(), await readPayload()].map((payload) => payload === message.payload)).toEqual([
    true,
    true,
  ]);
});

test('a pack takes under 100 bytes for a request, and each of its messages is counted and republished', async () => {
  const { rows, outbox, component, broker, startRelay } = await createPackFixture();
  await component.write(createRequests(100));
  const [{ bytes }] = await rows(`select sum(pg_column_size(payload))::int as bytes from ${SCHEMA}.outbox`);
  expect(bytes).toBeLessThan(100 * 100);
  expect((await outbox.backlog()).size).toBe(100);
  expect(await component.findUnsentKeys(['k7', 'unknown'])).toEqual(new Set(['k7']));
  expect(await outbox.republish({ key: 'k7' })).toBe(1);
  await startRelay();
  await expect.poll(broker.getNumbers).toEqual([...range(100), 7]);
});

test('the messages of a key keep their order across packs and ordinary rows, also if they commit late', async () => {
  const { pool, component, broker, startRelay } = await createPackFixture();
  await startRelay();
  const client = await beginTransaction(pool);
  const messages = range(600).map((n) => createRequest(`k${n % 2}`, n >> 1, n % 7 === 0 && { dataVersion: 2 }));
  await component.write([createRequest('first', 0), ...messages], client);
  await component.write([createRequest('early', 0)]);
  await expect.poll(() => broker.messages.length).toBe(1);
  await client.query('commit');
  await expect
    .poll(() => getFirstDeliveries(broker.messages))
    .toEqual({ early: [0], first: [0], k0: range(300), k1: range(300) });
});

test('a refused message of a pack blocks only its own topic and key', async () => {
  let refusedId;
  const { pool, component, broker, startRelay } = await createPackFixture(
    ({ id }) => id === refusedId && { reason: 'no' },
  );
  const messages = [
    createRequest('a', 0),
    createRequest('a', 1, {}, 'bank'),
    createRequest('b', 2),
    createRequest('a', 3),
  ];
  refusedId = messages[0].id;
  await component.write(messages);
  const outbox = await startRelay();
  await expect.poll(() => countRows(pool, 'outbox_held')).toBe(2);
  refusedId = undefined;
  const [deadLetter] = await outbox.deadLetters.list({ limit: 1 });
  await outbox.deadLetters.replay(deadLetter.id);
  await expect.poll(broker.getNumbers).toEqual([1, 2, 0, 3]);
  expect({ ...broker.messages[2] }).toEqual(messages[0]);
});

test('the condition of an insert applies to each message of a pack', async () => {
  const { rows } = await createPackFixture();
  const body = `begin ${buildInsertMessagesSql(SCHEMA, "m.key in ('k1', 'k3')")}; end`;
  const { createSql, callSql } = defineStoredFunction(SCHEMA, {
    name: 'test',
    args: MESSAGE_ARGS,
    returns: 'void',
    body,
  });
  await rows(createSql);
  const ordinary = ['k0', 'k3'].map((key) => createRequest(key, 0, { dataVersion: 2 }));
  await rows(callSql, buildMessageParameters([...createRequests(3), ...ordinary, createRequest('k0', 1)]));
  expect(await rows(`select key from ${SCHEMA}.outbox_messages order by seq`)).toEqual([{ key: 'k1' }, { key: 'k3' }]);
});

test('a switch to Debezium converts the undelivered packs, and no later row is a pack or latest-only', async () => {
  const { pool, rows, component, publish, broker, startRelay } = await createPackFixture();
  const [late, delivered, undelivered, later] = range(4).map(() => createRequests(2));
  const relay = await startRelay();
  await component.write(createRequests(2));
  const client = await beginTransaction(pool);
  await component.write(late, client);
  await component.write(delivered);
  await expect.poll(() => broker.messages.length).toBe(4);
  await relay.stop();
  await client.query('commit');
  await component.write(undelivered);
  await rows('create publication everything for all tables');
  await rows(buildPublicationModule(SCHEMA).migrations.join(';'));
  await component.write(later);

  const ordinaryRows = await rows(`select * from ${SCHEMA}.outbox where id is not null order by seq, key`);
  expect(ordinaryRows.map((row) => ({ ...rowToMessage(row) }))).toEqual([
    ...late,
    ...delivered,
    ...undelivered,
    ...later,
  ]);
  await publish([4, 5].map((n) => ({ ...createEvent('a', n), latestOnly: true })));
  await startRelay();
  await expect.poll(() => broker.getNumbers().slice(4)).toEqual([0, 1, 0, 1, 0, 1, 4, 5]);
});

test('an outbox that Debezium reads gets no pack, although a writer without that option migrates it', async () => {
  const { pool, rows } = await createTestDatabase();
  const publication = buildPublicationModule(SCHEMA);
  await createPreviousSchema(rows, { ...publication, migrations: publication.migrations.slice(0, 1) });
  await getOutboxComponent((await startWriter(pool)).outbox).write(createRequests(2));
  expect(await rows(`select key from ${SCHEMA}.outbox order by seq`)).toEqual([{ key: 'k0' }, { key: 'k1' }]);
});

test("the previous release's read function returns the messages of a pack after the migration", async () => {
  const { pool, rows } = await createTestDatabase();
  const columns = [{ name: 'key', type: 'text', sql: 'o.key' }];
  const source = { name: 'outbox_read', table: `${QUOTED_SCHEMA}.outbox`, columns, sizeSql: '1' };
  const readFunction = defineStoredFunction(QUOTED_SCHEMA, buildPageFunction(source));
  await createPreviousSchema(rows, { name: 'reader', migrations: [], functions: [readFunction] });
  await getOutboxComponent((await startWriter(pool)).outbox).write(createRequests(2));
  const page = await rows(readFunction.callSql, [START_CURSOR, 10, 1000]);
  expect(page.slice(0, -1).map(({ key }) => key)).toEqual(['k0', 'k1']);
});
