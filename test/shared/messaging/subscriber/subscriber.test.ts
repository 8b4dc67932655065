import { createOutbox, createSubscriber, localTransport, Rejection } from 'sagabox';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { createJsonMessage } from '../../../../shared/protocol/message.ts';
import { createUniqueName, startService } from '../../../helpers/database.ts';
import { createLatch } from '../../../helpers/latch.ts';
import { useSharedDatabase } from '../../../participants/runtime/harness.ts';

const database = useSharedDatabase({ pipeline: true });

const createEvent = (key, data, fields = {}) => ({
  ...createJsonMessage(
    { topic: 'news', key, type: 'Noted', source: 'test', time: new Date(Date.now() + 5).toISOString() },
    data,
  ),
  ...fields,
});

async function createFixture(addHandlers, options = {}) {
  const name = createUniqueName('s');
  await database.rows(`create table ${name} (n serial, key text, data json)`);
  const writeEvent = ({ key, data }, { client }) =>
    client.query(`insert into ${name} (key, data) values ($1, $2)`, [key, JSON.stringify(data)]);
  const startReplica = async () => {
    const transport = localTransport();
    const service = createSubscriber({ name, pool: database.pool, transport, ...options });
    addHandlers(service, writeEvent);
    await startService(service);
    const producer = transport.producer(service.service);
    return { service, transport, deliver: async (...messages) => (await producer.send(messages)).durable };
  };
  const readWritten = async (key) =>
    (await database.rows(`select data from ${name} where key = $1 order by n`, [key])).map(({ data }) => data);
  const countRows = async (table) =>
    Number((await database.rows(`select count(*) from sagabox_${name}.${table}`))[0].count);
  return { ...(await startReplica()), startReplica, readWritten, countRows };
}

test('a published event arrives with its headers', async () => {
  const received = createLatch();
  const fixture = await createFixture((service) => service.on('news', received.open));
  const outbox = await startService(
    createOutbox({ name: 'newsroom', pool: database.pool, transport: fixture.transport }),
  );
  await outbox.service.db.transaction((tx) =>
    outbox.publish(tx, { topic: 'news', key: 'k', type: 'Noted', data: [1] }),
  );
  expect(await received.opened).toMatchObject({
    key: 'k',
    type: 'Noted',
    data: [1],
    source: 'newsroom',
    version: 1,
    time: expect.any(String),
  });
});

test('the same events on two replicas are written once, in order', async () => {
  const fixture = await createFixture((service, writeEvent) => service.on('news', writeEvent));
  const otherReplica = await fixture.startReplica();
  const numbers = Array.from({ length: 40 }, (_, index) => index);
  const events = numbers.flatMap((number) => [createEvent('a', number), createEvent('b', number)]);
  await Promise.all([fixture.deliver(...events), otherReplica.deliver(...events), fixture.deliver(...events)]);
  await expect.poll(() => fixture.countRows('inbox_pending')).toBe(0);
  expect([await fixture.readWritten('a'), await fixture.readWritten('b')]).toEqual([numbers, numbers]);
});

test('a failing event blocks only its own key, on every replica and across a restart', async () => {
  let shouldFail = true;
  const fixture = await createFixture((service, writeEvent) =>
    service.on(
      'news',
      { retry: { attempts: Number.POSITIVE_INFINITY, baseMs: 20, maxMs: 20 } },
      async (received, context) => {
        await writeEvent(received, context);
        if (shouldFail && received.key === 'a' && received.data === 1) throw new Error('down');
      },
    ),
  );
  await fixture.deliver(createEvent('a', 0), createEvent('a', 1), createEvent('a', 2), createEvent('b', 0));
  await expect.poll(() => fixture.readWritten('a')).toEqual([0]);
  await fixture.service.stop();
  const otherReplica = await fixture.startReplica();
  await otherReplica.deliver(createEvent('a', 3), createEvent('b', 1));
  await expect.poll(() => fixture.readWritten('b')).toEqual([0, 1]);
  expect(await fixture.readWritten('a')).toEqual([0]);
  shouldFail = false;
  await expect.poll(() => fixture.readWritten('a')).toEqual([0, 1, 2, 3]);
});

test('an event that exhausts its attempts or is rejected becomes a dead letter, to be replayed or discarded', async () => {
  let shouldFail = true;
  const fixture = await createFixture((service, writeEvent) =>
    service.on(
      'news',
      async (received, context) => {
        if (received.data === 'rejected') throw new Rejection('no_such_user');
        if (shouldFail && received.data === 'failing') throw new Error(`attempt ${context.attempt}`);
        await writeEvent(received, context);
      },
      { retry: { attempts: 3, baseMs: 1 }, onDeadLetter: 'continue' },
    ),
  );
  await fixture.deliver(createEvent('a', 'failing'), createEvent('a', 'rejected'), createEvent('a', 'fine'));
  await expect.poll(() => fixture.readWritten('a')).toEqual(['fine']);
  const { deadLetters } = fixture.service;
  const listed = await deadLetters.list({ limit: 5 });
  expect(await deadLetters.list({ limit: 5, after: listed[0].id })).toEqual([listed[1]]);
  const [rejected, failing] = listed.toSorted((left, right) => left.attempts - right.attempts);
  expect(rejected).toMatchObject({ attempts: 1, reason: expect.stringContaining('no_such_user') });
  expect(failing).toMatchObject({ attempts: 3, reason: 'attempt 3' });
  shouldFail = false;
  expect([await deadLetters.replay(failing.id), await deadLetters.discard(rejected.id)]).toEqual([true, true]);
  expect([await deadLetters.replay(failing.id), await deadLetters.discard('\0'), await deadLetters.count()]).toEqual([
    false,
    false,
    0,
  ]);
  await expect.poll(() => fixture.readWritten('a')).toEqual(['fine', 'failing']);
  expect(await fixture.service.metrics.metrics()).toMatch(/^sagabox_inbox_retries_total\{.*\} 2$/m);
});

test('old versions are upgraded, and data that matches no version is a dead letter', async () => {
  const fixture = await createFixture((service, writeEvent) =>
    service.on(
      'news',
      {
        type: 'Noted',
        version: 4,
        schema: z.object({ cents: z.number() }),
        upgrade: { 2: ({ price }) => ({ euros: price }), 3: ({ euros }) => ({ cents: euros * 100 }) },
        retry: { attempts: 1 },
        onDeadLetter: 'continue',
      },
      writeEvent,
    ),
  );
  const createVersionedEvent = (dataVersion, data) => createEvent('a', data, { dataVersion });
  await fixture.deliver(
    createVersionedEvent(1, {}),
    createVersionedEvent(2, { price: 1 }),
    createVersionedEvent(4, { cents: 'many' }),
    createVersionedEvent(5, {}),
    createEvent('a', 'not for us', { type: 'Other' }),
    createVersionedEvent(4, { cents: 7 }),
  );
  await expect.poll(() => fixture.readWritten('a')).toEqual([{ cents: 100 }, { cents: 7 }]);
  expect((await fixture.service.deadLetters.list({ limit: 5 })).map(({ reason }) => reason).sort()).toEqual([
    expect.stringContaining('version 1, and there is no `upgrade`'),
    expect.stringContaining('version 5, and this handler reads version 4'),
    expect.stringContaining('is invalid: cents'),
  ]);
});

test('third-party records are handled without a key, type or payload, but never with lost digits', async () => {
  const fixture = await createFixture((service, writeEvent) =>
    service.on('news', writeEvent).on('lines', writeEvent, { decode: (payload) => payload.toString() }),
  );
  const time = new Date().toISOString();
  const createRecord = (offset, text, fields = {}) =>
    createEvent('', null, {
      id: `news:0:${offset}`,
      time,
      type: '',
      source: '',
      payload: Buffer.from(text),
      ...fields,
    });
  await fixture.deliver(
    createRecord(1, ''),
    createRecord(1, ''),
    createRecord(2, '9007199254740993'),
    createRecord(3, 'plain', { topic: 'lines', key: 'k' }),
  );
  await expect.poll(() => fixture.countRows('inbox_pending')).toBe(0);
  expect([await fixture.readWritten(''), await fixture.readWritten('k')]).toEqual([[null], ['plain']]);
  expect(await fixture.service.deadLetters.list({ limit: 5 })).toMatchObject([
    { reason: expect.stringContaining('2^53') },
  ]);
});

test('an event that is redelivered after its row was purged becomes a dead letter', async () => {
  const fixture = await createFixture((service, writeEvent) => service.on('news', writeEvent), { retentionMs: 50 });
  const first = createEvent('a', 1);
  await fixture.deliver(first);
  await expect.poll(() => fixture.readWritten('a')).toEqual([1]);
  await expect.poll(() => fixture.countRows('processed_events')).toBe(0);
  await fixture.deliver(first, createEvent('a', 2));
  await expect.poll(() => fixture.countRows('inbox_dead')).toBe(1);
  expect(await fixture.readWritten('a')).toEqual([1]);
  const [deadLetter] = await fixture.service.deadLetters.list({ limit: 1 });
  await fixture.service.deadLetters.replay(deadLetter.id);
  await expect.poll(() => fixture.readWritten('a')).toEqual([1, 1, 2]);
});

test('a handler that is added twice, after start or with an unreachable upgrade is rejected', async () => {
  const subscriber = createSubscriber({ name: 'strict', pool: database.pool, transport: localTransport() });
  subscriber.on('news', () => {});
  expect(() => subscriber.on('news', () => {})).toThrow(/already has a handler/);
  expect(() => subscriber.on('old', () => {}, { upgrade: { 1: (data) => data } })).toThrow(/Raise `version`/);
  await startService(subscriber);
  expect(() => subscriber.on('more', () => {})).toThrow(/before start/);
});

test.each([createOutbox, createSubscriber])('deadLetters.list needs no argument (%#)', async (createService) => {
  const service = createService({ name: createUniqueName('s'), pool: database.pool, transport: localTransport() });
  service.on?.('a', () => {});
  await startService(service);
  expect(await service.deadLetters.list()).toEqual([]);
});
