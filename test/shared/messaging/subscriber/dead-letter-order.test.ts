import { readFileSync } from 'node:fs';
import pg from 'pg';
import { createOrchestrator, createOutbox, createSubscriber, defineSaga, localTransport, Rejection } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { expect, test } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import { createTestDatabase, createUniqueName, startService } from '../../../helpers/database.ts';
import { publishAndCommit } from '../outbox/harness.ts';
import { createFixture } from './harness.ts';

const createPrice = (key, data, fields = {}) => ({ topic: 'prices', key, type: 'Priced', data, ...fields });
const listDeadLetters = ({ deadLetters }) => deadLetters.list({ limit: 100 });
const TRANSPORTS = {
  local: () => localTransport(),
  kafka: () =>
    kafkaTransport({
      brokers: process.env.KAFKA_BROKERS,
      topicPrefix: `${createUniqueName('t')}.`,
      topics: { partitions: 1 },
    }),
};

async function createPriceFixture(options = {}, transport = localTransport()) {
  const fixture = await createFixture();
  const failingPrices = new Set([100]);
  const handlePrice = async (event, context) => {
    if (failingPrices.has(event.data)) throw new Error(`Cannot store ${event.data}`);
    await fixture.recordEvent(event, context);
  };
  const startReplica = () =>
    fixture.startSubscriber(
      (subscriber) => subscriber.on('prices', { retry: { attempts: 2, baseMs: 1 }, ...options }, handlePrice),
      transport,
    );
  const subscriber = await startReplica();
  const outbox = await startService(createOutbox({ name: 'shop', pool: fixture.pool, transport }));
  const publish = (...events) => publishAndCommit(fixture.pool, outbox, events);
  return { ...fixture, failingPrices, startReplica, subscriber, outbox, publish };
}

test.for(Object.keys(TRANSPORTS))('a key waits behind its dead letter, also after a restart (%s)', async (name) => {
  const fixture = await createPriceFixture({}, TRANSPORTS[name]());
  await fixture.publish(createPrice('a', 100), createPrice('a', 200), createPrice('b', 1));
  await expect.poll(() => fixture.subscriber.deadLetters.count()).toBe(1);
  await fixture.subscriber.stop();
  const replica = await fixture.startReplica();
  await fixture.publish(createPrice('a', 300), createPrice('b', 2));
  await expect.poll(() => fixture.readHandled('b')).toEqual([1, 2]);
  expect(await fixture.readHandled('a')).toEqual([]);

  await replica.deadLetters.replay((await listDeadLetters(replica))[0].id);
  await expect.poll(() => replica.deadLetters.count()).toBe(1);
  expect(await fixture.readHandled('a')).toEqual([]);

  fixture.failingPrices.clear();
  await replica.deadLetters.replay((await listDeadLetters(replica))[0].id);
  await expect.poll(() => fixture.readHandled('a')).toEqual([100, 200, 300]);
  await fixture.publish(createPrice('a', 400));
  await expect.poll(() => fixture.readHandled('a')).toEqual([100, 200, 300, 400]);
});

test.for([
  ['a rejection', createPrice('a', -1)],
  ['a schema mismatch', createPrice('a', 'text')],
  ['a newer version', createPrice('a', 1, { version: 2 })],
  ['a timeout', createPrice('a', 0)],
])('a dead letter from %s holds its key until it is discarded', async ([, invalidEvent]) => {
  const fixture = await createFixture();
  const transport = localTransport();
  const options = { schema: z.number(), retry: { attempts: 1 }, timeoutMs: 2000 };
  const subscriber = await fixture.startSubscriber(
    (service) =>
      service.on('prices', options, async (event, context) => {
        if (event.data < 0) throw new Rejection('negative');
        if (event.data === 0) await new Promise(() => {});
        await fixture.recordEvent(event, context);
      }),
    transport,
  );
  const outbox = await startService(createOutbox({ name: 'shop', pool: fixture.pool, transport }));
  await publishAndCommit(fixture.pool, outbox, invalidEvent);
  await expect.poll(() => subscriber.deadLetters.count()).toBe(1);
  await publishAndCommit(fixture.pool, outbox, [createPrice('a', 200), createPrice('b', 1)]);
  await expect.poll(() => fixture.readHandled('b')).toEqual([1]);
  expect(await fixture.readHandled('a')).toEqual([]);
  await subscriber.deadLetters.discard((await listDeadLetters(subscriber))[0].id);
  await expect.poll(() => fixture.readHandled('a')).toEqual([200]);
});

test('a redelivery of a discarded event is not handled after the events that followed it', async () => {
  const fixture = await createPriceFixture({ retry: { attempts: 1 } });
  await fixture.publish(createPrice('a', 100), createPrice('a', 200));
  await expect.poll(() => fixture.subscriber.deadLetters.count()).toBe(1);
  fixture.failingPrices.clear();
  await fixture.outbox.republish({ topic: 'prices' });
  await fixture.publish(createPrice('b', 1));
  await expect.poll(() => fixture.readHandled('b')).toEqual([1]);
  await fixture.subscriber.deadLetters.discard((await listDeadLetters(fixture.subscriber))[0].id);
  await expect.poll(() => fixture.readHandled('a')).toEqual([200]);
  await fixture.outbox.republish({ topic: 'prices' });
  await fixture.publish(createPrice('a', 300));
  await expect.poll(() => fixture.readHandled('a')).toEqual([200, 300]);
});

test("with onDeadLetter 'continue', later events overtake a dead letter", async () => {
  const fixture = await createPriceFixture({ onDeadLetter: 'continue' });
  await fixture.publish(createPrice('a', 100), createPrice('a', 200));
  await expect.poll(() => fixture.readHandled('a')).toEqual([200]);
  fixture.failingPrices.clear();
  await fixture.subscriber.deadLetters.replay((await listDeadLetters(fixture.subscriber))[0].id);
  await expect.poll(() => fixture.readHandled('a')).toEqual([200, 100]);
});

test('a dead letter stored by release 0.1.0 holds no key, and is replayed ahead of a newer dead letter', async () => {
  const { url, pool } = await createTestDatabase();
  const loader = new pg.Client(url);
  await loader.connect();
  await loader
    .query(readFileSync(new URL('../../../stored/dumps/0.1.0.sql', import.meta.url), 'utf8'))
    .finally(() => loader.end());
  const transport = localTransport();
  const handled = [];
  const subscriber = createSubscriber({ name: 'listener', pool, transport, retentionMs: Number.POSITIVE_INFINITY });
  subscriber.on('news', ({ key, data }) => {
    if (data.what === 'bad') throw new Rejection('bad');
    if (key === 'dead') handled.push(data.what);
  });
  await startService(subscriber);
  const [storedDeadLetter] = await listDeadLetters(subscriber);
  const outbox = await startService(createOutbox({ name: 'shop', pool, transport }));
  const events = ['new', 'bad', 'held'].map((what) => ({ topic: 'news', key: 'dead', type: 'Told', data: { what } }));
  await publishAndCommit(pool, outbox, events);
  await expect.poll(() => subscriber.deadLetters.count()).toBe(2);
  await subscriber.deadLetters.replay(storedDeadLetter.id);
  await expect.poll(() => handled).toEqual(['new', 'hear']);
  await subscriber.deadLetters.discard((await listDeadLetters(subscriber))[0].id);
  await expect.poll(() => handled).toEqual(['new', 'hear', 'held']);
});

test('a trigger with invalid data holds its key, and a trigger for an ended saga does not', async () => {
  const { pool } = await createTestDatabase();
  const transport = localTransport();
  const review = defineSaga({
    name: 'review',
    version: 1,
    input: z.object({}),
    signals: { approve: z.object({ by: z.string() }) },
    machine: setup({}).createMachine({
      initial: 'waiting',
      states: { waiting: { on: { approve: 'done' } }, done: { type: 'final', tags: 'complete' } },
    }),
  });
  const orchestrator = createOrchestrator({ pool, transport, sagas: [review] });
  orchestrator.on('reviews', ({ type, data: { id, by } }) =>
    type === 'start' ? { start: review, id, input: {} } : { signal: { type, by }, id },
  );
  await startService(orchestrator);
  const outbox = await startService(createOutbox({ name: 'shop', pool, transport }));
  const publish = (type, data) => publishAndCommit(pool, outbox, { topic: 'reviews', key: 'customer', type, data });
  await publish('start', { id: 'first' });
  await publish('approve', { id: 'first', by: 7 });
  await publish('approve', { id: 'first', by: 'ann' });
  await expect.poll(() => orchestrator.deadLetters.count()).toBe(1);
  expect((await orchestrator.getSaga('first')).status).toBe('running');
  await orchestrator.deadLetters.discard((await listDeadLetters(orchestrator))[0].id);
  expect((await orchestrator.waitFor('first')).status).toBe('completed');

  await publish('approve', { id: 'first', by: 'bob' });
  await publish('start', { id: 'second' });
  await expect.poll(() => orchestrator.getSaga('second'), { timeout: 10_000 }).toMatchObject({ status: 'running' });
  expect(await orchestrator.deadLetters.count()).toBe(1);
});
