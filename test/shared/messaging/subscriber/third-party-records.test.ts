import kafkajs from 'kafkajs';
import { kafkaTransport } from 'sagabox/kafka';
import { expect, test } from 'vitest';
import { createKafkaHarness, getSharedBrokers } from '../transport/kafka/harness.ts';
import { createFixture } from './harness.ts';

const STRUCTURED = { 'content-type': 'application/cloudevents+json; charset=utf-8' };
const createEnvelope = (id, fields) =>
  JSON.stringify({ specversion: '1.0', id, source: '/shop', type: 'Priced', ...fields });

async function createKafkaFixture(context, addHandlers) {
  const fixture = await createFixture();
  const kafka = createKafkaHarness(context);
  await kafka.createTopic('prices');
  const transport = kafkaTransport({ brokers: getSharedBrokers(), topicPrefix: kafka.topicPrefix });
  const subscriber = await fixture.startSubscriber((service) => addHandlers(service, fixture.recordEvent), transport);
  const topic = `${kafka.topicPrefix}prices`;
  return {
    ...fixture,
    kafka,
    topic,
    subscriber,
    send: async (messages, options = {}) =>
      (await kafka.connectKafkaJsProducer()).send({ topic, messages, ...options }),
    readReasons: async () => (await subscriber.deadLetters.list({ limit: 100 })).map(({ reason }) => reason).sort(),
  };
}

test('with only typed handlers, an undecodable batch, record or envelope becomes a dead letter', async (context) => {
  const fixture = await createKafkaFixture(context, (service, recordEvent) =>
    service.on('prices', { type: 'Priced' }, recordEvent),
  );
  const oversizedBatch = Array.from({ length: 34 }, () => ({ value: Buffer.alloc(1024 * 1024) }));
  await fixture.send(oversizedBatch, { compression: kafkajs.CompressionTypes.GZIP });
  await fixture.send([
    { value: Buffer.from([0xff, 0]) },
    { value: '{"specversion":', headers: STRUCTURED },
    { value: createEnvelope('no-type', { type: undefined }), headers: STRUCTURED },
    { value: '[]', headers: { 'content-type': 'application/cloudevents-batch+json' } },
    { value: '1', headers: { ce_type: Buffer.from([0xff]) } },
    // These three are readable, and of no type that has a handler.
    { value: '{}' },
    { value: null },
    { value: Buffer.from([0xff]), headers: { ce_type: 'Other' } },
    { key: 'a', value: '1', headers: { ce_type: 'Priced' } },
  ]);
  await expect.poll(() => fixture.readHandled('a')).toEqual([1]);
  await expect
    .poll(fixture.readReasons)
    .toEqual(
      [/cloudevents-batch/, /record batch/, /envelope.*type/, /not JSON/, /not JSON/, /not UTF-8/].map((pattern) =>
        expect.stringMatching(pattern),
      ),
    );
});

test('a structured CloudEvent reaches its typed handler once, with every digit', async (context) => {
  const fixture = await createKafkaFixture(context, (service, recordEvent) =>
    service.on('prices', { type: 'Priced' }, recordEvent).on('prices', { type: 'Text', decode: String }, recordEvent),
  );
  const values = [
    createEnvelope('1', { data: { cents: 100 } }),
    createEnvelope('1', { data: { cents: 100 } }),
    createEnvelope('2', { type: 'Other', data: 0 }),
    createEnvelope('3', { type: 'Text', data_base64: Buffer.from('bytes').toString('base64') }),
    createEnvelope('4', { type: 'Text', datacontenttype: 'text/plain', data: 'text' }),
    createEnvelope('5', { type: 'Text', data: 0 }).replace('"data":0', '"data":9007199254740993'),
  ];
  await fixture.send([
    ...values.map((value) => ({ key: 'a', value, headers: STRUCTURED })),
    { key: 'a', value: createEnvelope('6', { data: 'no header' }) },
  ]);
  await expect
    .poll(() => fixture.readHandled('a'))
    .toEqual([{ cents: 100 }, 'bytes', 'text', '9007199254740993', 'no header']);
  expect((await fixture.rows('select id from handled order by position')).map(({ id }) => id)).toEqual([...'13456']);
  expect(await fixture.readReasons()).toEqual([]);
});

test('an id that is reused for different data becomes a dead letter, and its key continues', async (context) => {
  const fixture = await createKafkaFixture(context, (service, recordEvent) => service.on('prices', recordEvent));
  const records = [
    ['1', '{"a":1,"b":2}'],
    ['1', '{"b": 2, "a": 1}'],
    ['1', '{"a":9}'],
    ['2', '2'],
  ];
  await fixture.send(records.map(([id, value]) => ({ key: 'a', value, headers: { ce_id: id } })));
  await expect.poll(() => fixture.readHandled('a')).toEqual([{ a: 1, b: 2 }, 2]);
  expect(await fixture.readReasons()).toEqual([expect.stringContaining('idempotency_conflict')]);
});

test('records without ids on a recreated topic are handled once, with distinct ids', async (context) => {
  const fixture = await createKafkaFixture(context, (service, recordEvent) => service.on('prices', recordEvent));
  const { kafka, subscriber, topic } = fixture;
  const send = (...prices) => fixture.send(prices.map((price) => ({ key: 'a', value: `${price}` })));
  await send(1, 2);
  await expect.poll(() => fixture.readHandled('a')).toEqual([1, 2]);
  await subscriber.stop();
  await kafka.withAdmin(async (admin) => {
    await admin.deleteTopics({ topics: [topic] });
    await expect.poll(() => admin.listTopics()).not.toContain(topic);
  });
  await kafka.createTopic('prices');
  await send(1, 3, 4);
  await subscriber.start();
  await expect.poll(() => fixture.readHandled('a')).toEqual([1, 2, 1, 3, 4]);
  expect(await fixture.rows('select distinct id from handled')).toHaveLength(5);

  await subscriber.stop();
  await kafka.withAdmin(async (admin) => {
    const groupId = `${kafka.topicPrefix}catalog.events`;
    await expect.poll(async () => (await admin.describeGroups([groupId])).groups[0].state).toBe('Empty');
    await admin.setOffsets({ groupId, topic, partitions: [{ partition: 0, offset: '0' }] });
  });
  await send(5);
  await subscriber.start();
  await expect.poll(() => fixture.readHandled('a')).toEqual([1, 2, 1, 3, 4, 5]);
});
