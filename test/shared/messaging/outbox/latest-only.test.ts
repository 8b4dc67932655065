import { createOutbox, localTransport, postgresTransport } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { expect, test } from 'vitest';
import { MAX_PAGE_ROWS } from '../../../../shared/messaging/outbox/reader.ts';
import { createTestDatabase, createUniqueName, startService } from '../../../helpers/database.ts';
import {
  beginTransaction,
  countRows,
  createEvent,
  createRecordingBroker,
  getEventNumber,
  getFirstDeliveries,
  range,
  startWriter,
} from './harness.ts';

const createUpdate = (key, n, overrides = {}) => ({ ...createEvent(key, n), latestOnly: true, ...overrides });

/** The relay is not started, as in an outage. */
async function createBacklogFixture(getRejection) {
  const database = await createTestDatabase();
  const { pool } = database;
  const broker = createRecordingBroker(getRejection);
  const startRelay = (transport = broker.transport) => startService(createOutbox({ name: 'billing', pool, transport }));
  return { ...database, ...(await startWriter(pool)), broker, startRelay };
}

const TRANSPORTS = {
  local: () => localTransport(),
  postgres: (pool) => postgresTransport({ pool }),
  kafka: () => kafkaTransport({ brokers: process.env.KAFKA_BROKERS, topicPrefix: `${createUniqueName('latest')}.` }),
};

test.for(Object.keys(TRANSPORTS))('only the last of a backlog of latest-only events is sent: %s', async (name) => {
  const { pool, outbox, publish, startRelay } = await createBacklogFixture();
  const count = 2 * MAX_PAGE_ROWS;
  await publish(range(count).flatMap((n) => [createUpdate('a', n), createUpdate('b', n)]));
  await publish([createEvent('a', count), createUpdate('a', count + 1)]);
  const transport = TRANSPORTS[name](pool);
  const messages = [];
  const receive = async (batch) => void messages.push(...batch);
  await startService(transport.consumer(outbox.service, { group: 'mailer', topics: ['invoices'], receive }));
  await startRelay(transport);
  await expect.poll(() => getFirstDeliveries(messages)).toEqual({ a: [count, count + 1], b: [count - 1] });
});

test('a relay that stays behind sends the last event of a busy key in each pass', async () => {
  const { publish, broker, startRelay } = await createBacklogFixture();
  const roundCount = 8;
  let updateCount = 0;
  /** Each round fills one page, with two updates of the busy key and other events. */
  const publishRound = () =>
    publish([
      createUpdate('busy', updateCount++),
      createUpdate('busy', updateCount++),
      ...range(MAX_PAGE_ROWS - 2).map((n) => createEvent('other', n)),
    ]);
  for (const _ of range(4)) await publishRound();
  // Each send adds a round, so the relay stays several pages behind until the updates end.
  const producer = broker.transport.producer();
  const send = async (batch) => {
    if (updateCount < 2 * (4 + roundCount)) await publishRound();
    return producer.send(batch);
  };
  await startRelay({ ...broker.transport, producer: () => ({ ...producer, send }) });
  const getBusyNumbers = () => broker.messages.filter(({ key }) => key === 'busy').map(getEventNumber);
  await expect.poll(() => getBusyNumbers().at(-1)).toBe(2 * (4 + roundCount) - 1);
  const numbers = getBusyNumbers();
  // The first pass ends with the initial backlog, of which it sends only the last update.
  expect(numbers[0]).toBe(7);
  expect(numbers.length).toBeGreaterThanOrEqual(3);
  expect(numbers.length).toBeLessThanOrEqual(6);
  expect(numbers).toEqual(numbers.toSorted((a, b) => a - b));
});

test('an event is superseded only by a committed latest-only event of its topic, key and type', async () => {
  const { pool, outbox, publish, broker, startRelay } = await createBacklogFixture();
  const otherEvents = [{ topic: 'refunds' }, { key: 'b' }, { type: 'Voided' }, { latestOnly: false }];
  await publish([createEvent('a', 0), createUpdate('a', -1), createUpdate('a', 1)]);
  await publish(otherEvents.map((overrides, index) => createUpdate('a', 2 + index, overrides)));
  const [rolledBack, open] = [await beginTransaction(pool), await beginTransaction(pool)];
  await outbox.publish(rolledBack, createUpdate('a', -2));
  await rolledBack.query('rollback');
  await outbox.publish(open, createUpdate('a', 6));
  await startRelay();
  await expect.poll(broker.getNumbers).toEqual(range(6));
  await open.query('commit');
  await expect.poll(broker.getNumbers).toEqual(range(7));
  await expect(publish(createUpdate('a', 7, { latestOnly: 'yes' }))).rejects.toThrow(/latestOnly/);
});

test('an event that commits after its successor was sent is not sent', async () => {
  const { pool, outbox, publish, broker, startRelay } = await createBacklogFixture();
  await startRelay();
  const late = await beginTransaction(pool);
  await outbox.publish(late, [createUpdate('a', 0), createUpdate('b', 2)]);
  await publish(createUpdate('a', 1));
  await expect.poll(broker.getNumbers).toEqual([1]);
  await late.query('commit');
  await expect.poll(broker.getNumbers).toEqual([1, 2]);
});

test('the next relay sends the last event if a relay stops after skipping the others, and so does republish', async () => {
  const { publish, broker, startRelay } = await createBacklogFixture();
  const lastNumber = MAX_PAGE_ROWS + 1;
  await publish(range(lastNumber + 1).map((n) => createUpdate('a', n)));
  const { promise: failed, resolve } = Promise.withResolvers();
  const failingBroker = createRecordingBroker(() => {
    resolve();
    throw new Error('The broker is unavailable.');
  });
  const relay = await startRelay(failingBroker.transport);
  await failed;
  await relay.stop();
  const nextRelay = await startRelay();
  await expect.poll(broker.getNumbers).toEqual([lastNumber]);
  expect(await nextRelay.republish({})).toBe(1);
  await expect.poll(broker.getNumbers).toEqual([lastNumber, lastNumber]);
});

test('if the last event is a dead letter, its predecessor is sent in order, and its successor supersedes it', async () => {
  const { publish, broker, startRelay } = await createBacklogFixture(
    (message) => getEventNumber(message) === 2 && { reason: 'too large' },
  );
  await publish([
    ...range(3).map((n) => createUpdate('a', n)),
    createUpdate('b', 0),
    createEvent('b', 1),
    createUpdate('b', 2),
  ]);
  const outbox = await startRelay();
  await expect.poll(() => outbox.deadLetters.count()).toBe(2);
  expect(getFirstDeliveries(broker.messages)).toEqual({ a: [1], b: [1] });
  await publish([createEvent('a', 3), createUpdate('a', 4)]);
  await expect.poll(() => getFirstDeliveries(broker.messages)).toEqual({ a: [1, 3, 4], b: [1] });
  expect((await outbox.deadLetters.list({ limit: 10 })).map(({ message }) => message.key)).toEqual(['b']);
});

test('if the last events are all refused, the newest earlier one is sent', async () => {
  const { publish, broker, startRelay } = await createBacklogFixture(
    (message) => getEventNumber(message) >= 2 && { reason: 'too large' },
  );
  await publish(range(5).map((n) => createUpdate('a', n)));
  const outbox = await startRelay();
  await expect.poll(() => outbox.deadLetters.count()).toBe(1);
  expect(getFirstDeliveries(broker.messages)).toEqual({ a: [1] });
});

test('the latest-only events of a key that waits for its partition are superseded too', async () => {
  let isAvailable = false;
  const { pool, rows, publish, broker, startRelay } = await createBacklogFixture(
    () => !isAvailable && { reason: 'no leader', retriable: true },
  );
  await startRelay();
  for (const event of [createUpdate('a', 0), createEvent('a', 1), createUpdate('a', 2), createUpdate('a', 3)]) {
    const id = await publish(event);
    await expect.poll(() => rows('select from sagabox_billing.outbox_held where id = $1', [id])).toHaveLength(1);
  }
  expect(await countRows(pool, 'outbox_held')).toBe(2);
  isAvailable = true;
  await expect.poll(broker.getNumbers).toEqual([1, 3]);
});
