import { drizzle } from 'drizzle-orm/node-postgres';
import pg from 'pg';
import { createOutbox, createSubscriber, localTransport } from 'sagabox';
import { expect, onTestFinished, test } from 'vitest';
import { MESSAGE_CONTEXT } from '../../../../shared/messaging/message-context.ts';
import { Outbox } from '../../../../shared/messaging/outbox/outbox.ts';
import { createTestDatabase, createUniqueName, startService } from '../../../helpers/database.ts';
import {
  beginTransaction,
  countRows,
  createEvent,
  createOutboxFixture,
  range,
  readOutboxMetric,
  SCHEMA,
  startReplica,
  startWriter,
} from './harness.ts';

test('a message published in a Drizzle transaction arrives with its envelope and its exact text', async () => {
  const { pool, outbox, mailer } = await createOutboxFixture();
  const data = { text: 'nul \0 half \ud800 "quoted" \\ ü' };
  const headers = { topic: 'invoices', key: `o'ne "{,}" \\ 😀`, type: 'Issued', correlationId: 'c', causationId: 'd' };
  const id = await drizzle(pool).transaction((tx) => outbox.publish(tx, { ...headers, version: 3, data }));
  await expect.poll(() => mailer.messages.length).toBe(1);
  const [{ payload, time, ...rest }] = mailer.messages;
  expect(rest).toEqual({ ...headers, id, source: 'billing', contentType: 'application/json', dataVersion: 3 });
  expect(JSON.parse(payload)).toEqual(data);
  expect(new Date(time).toISOString()).toBe(time);
});

test('inside a handler, a message inherits the context ids that it does not set', async () => {
  const { pool, outbox, mailer } = await createOutboxFixture();
  const client = await beginTransaction(pool);
  const messageContext = {
    correlationId: 'order',
    causationId: 'm1',
    traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`,
  };
  client[MESSAGE_CONTEXT] = messageContext;
  await outbox.publish(client, [createEvent('a', 1), { ...createEvent('a', 2), correlationId: 'own' }]);
  await client.query('commit');
  await expect.poll(() => mailer.messages).toMatchObject([messageContext, { ...messageContext, correlationId: 'own' }]);
});

test('an invalid event is rejected with the reason, and leaves the transaction usable', async () => {
  const { pool, outbox, mailer } = await createOutboxFixture();
  const client = await beginTransaction(pool);
  for (const [overrides, code, pattern] of [
    [{ data: 'x'.repeat(900 * 1024) }, 'too_large', /921600 bytes/],
    [{ data: { at: new Date() } }, 'invalid_value', /at is a Date/],
    [{ data: undefined }, 'invalid_value', /undefined/],
    [{ topic: 'two words' }, 'invalid_name', /topic/],
    [{ key: 'a\0' }, 'invalid_id', /NUL/],
    [{ key: 7 }, 'invalid_input', /key/],
    [{ version: 0 }, 'invalid_input', /version/],
    [{ payload: {} }, 'invalid_input', /payload/],
  ]) {
    const publishing = outbox.publish(client, [createEvent('a', 0), { ...createEvent('a', 1), ...overrides }]);
    await expect(publishing).rejects.toMatchObject({ code, message: expect.stringMatching(pattern) });
  }
  await expect(outbox.publish(pool, createEvent('a', 1))).rejects.toMatchObject({ code: 'invalid_transaction' });
  await outbox.publish(client, { ...createEvent('a', 2), data: { n: 2, text: 'x'.repeat(899 * 1024) } });
  await client.query('commit');
  await expect.poll(mailer.getNumbers).toEqual([2]);
});

test('a misspelt option, or publishing before there are tables, throws an error that names the cause', async () => {
  const { pool } = await createTestDatabase();
  const options = { name: 'billing', pool, transport: localTransport() };
  expect(() => createOutbox({ ...options, outbox: { retention: 5 } })).toThrow(/retention/);
  await expect(createOutbox(options).publish(await beginTransaction(pool), createEvent('a', 1))).rejects.toThrow(
    /start\(\) first/,
  );
});

test('a full backlog refuses new messages, but not those of a handler, until it has drained', async () => {
  const { pool } = await createTestDatabase();
  const { outbox, publish } = await startWriter(pool, { maxBacklog: 10 });
  await publish(range(10).map((n) => createEvent('a', n)));
  const tryPublish = () =>
    publish([]).then(
      () => 'accepted',
      (error) => error.code,
    );
  await expect.poll(tryPublish).toBe('backlog_full');
  await expect(publish(createEvent('a', -1))).rejects.toThrow(/holds 10 unsent messages, and `maxBacklog` is 10/);
  const handlerClient = await beginTransaction(pool);
  handlerClient[MESSAGE_CONTEXT] = { causationId: 'm1' };
  await outbox.publish(handlerClient, createEvent('a', 10));
  await handlerClient.query('commit');
  expect(await readOutboxMetric(outbox, 'backlog')).toBe(11);

  await expect.poll((await startReplica(pool)).mailer.getNumbers).toEqual(range(11));
  await expect.poll(tryPublish).toBe('accepted');
});

test('the backlog and the unsent keys count late commits, and exclude delivered messages', async () => {
  const { pool, outbox, mailer, publish } = await createOutboxFixture();
  const lateClient = await beginTransaction(pool);
  await outbox.publish(lateClient, createEvent('late', 0));
  await publish(createEvent('sent', 1));
  await expect.poll(mailer.getNumbers).toEqual([1]);
  await outbox.stop();
  await lateClient.query('commit');
  await publish(createEvent('new', 2));
  const component = outbox.service.components.find((candidate) => candidate instanceof Outbox);
  expect(await component.findUnsentKeys(['late', 'sent', 'new', 'unknown'])).toEqual(new Set(['late', 'new']));
  expect((await outbox.backlog()).size).toBe(2);
});

test('a very large backlog is estimated from its first rows', async () => {
  const { pool, rows } = await createTestDatabase();
  const { outbox } = await startWriter(pool);
  await rows(`insert into ${SCHEMA}.outbox (id, topic, key, type, source, time, content_type, data_version, payload)
    select '', '', '', '', '', '', '', 1, '' from generate_series(1, 110000)`);
  expect((await outbox.backlog()).size).toBe(await countRows(pool));
});

test("an event that a subscriber's handler publishes names its cause, and a later one on that connection does not", async () => {
  const { pool } = await createTestDatabase({ max: 1 });
  const { transport, outbox, mailer, publish } = await startReplica(pool);
  const subscriber = createSubscriber({ name: 'reactor', pool, transport });
  subscriber.on('orders', async ({ key }, { tx }) => void (await outbox.publish(tx, createEvent(key, 1))));
  await startService(subscriber);
  const id = await publish({ ...createEvent('a', 0, 'orders'), correlationId: 'checkout' });
  await expect.poll(mailer.getNumbers).toEqual([1]);
  await publish(createEvent('a', 2));
  await expect
    .poll(() => mailer.messages)
    .toMatchObject([
      { correlationId: 'checkout', causationId: id },
      { correlationId: undefined, causationId: undefined },
    ]);
});

test('a role with the privileges that the manual lists can publish, relay and run retention', async () => {
  const role = createUniqueName('sagabox_role');
  const admin = new pg.Pool({ connectionString: process.env.DATABASE_URL });
  onTestFinished(() => admin.query(`drop role ${role}`).then(() => admin.end()));
  const { pool: owner, url, rows } = await createTestDatabase();
  await rows(`create role ${role}`);
  await startWriter(owner);
  await rows(`grant usage on schema ${SCHEMA} to ${role};
    grant select, insert, update, delete, truncate on all tables in schema ${SCHEMA} to ${role};
    grant usage, update on all sequences in schema ${SCHEMA} to ${role}`);
  const pool = new pg.Pool({ connectionString: url, options: `-c role=${role}` });
  onTestFinished(() => pool.end());
  const { mailer, publish } = await startReplica(pool, { retentionMs: 0 });
  await publish(createEvent('a', 1));
  await expect.poll(mailer.getNumbers).toEqual([1]);
  await expect.poll(() => countRows(pool)).toBe(0);
});
