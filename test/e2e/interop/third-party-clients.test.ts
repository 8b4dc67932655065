import { CloudEvent, Kafka } from 'cloudevents';
import { createOutbox, createSubscriber } from 'sagabox';
import { expect, test } from 'vitest';
import { createTestDatabase, startService } from '../../helpers/database.ts';
import { waitForLeaders } from '../../helpers/kafka.ts';
import { createTestTopics, runInTransaction } from '../../helpers/topics.ts';

test('the official CloudEvents SDK reads the records of an outbox, and a subscriber reads the records of the SDK', async () => {
  const { pool } = await createTestDatabase();
  const { transport, prefix, collectRecords, connectProducer } = createTestTopics();
  const receivedEvents = [];
  const mailer = createSubscriber({ name: 'mailer', pool, transport });
  await startService(mailer.on('invoices', (event) => receivedEvents.push(event)));
  const billing = await startService(createOutbox({ name: 'billing', pool, transport }));
  const data = { cents: 4200, to: 'Zoë' };
  const id = await runInTransaction(pool, (tx) =>
    billing.publish(tx, { topic: 'invoices', key: 'i-7', type: 'Issued', data, version: 2, correlationId: 'order-1' }),
  );
  const outboxRecords = await collectRecords('invoices');
  await expect.poll(() => outboxRecords.length).toBe(1);

  const [{ key, value, headers }] = outboxRecords;
  const headerStrings = Object.fromEntries(Object.entries(headers).map(([name, text]) => [name, `${text}`]));
  const event = Kafka.toEvent({ key: `${key}`, value: `${value}`, headers: headerStrings });
  expect(event.validate()).toBe(true);
  expect(event.toJSON()).toMatchObject({
    specversion: '1.0',
    id,
    type: 'Issued',
    source: 'billing',
    partitionkey: 'i-7',
    dataversion: '2',
    correlationid: 'order-1',
    data,
  });

  const sdkEvent = new CloudEvent({ type: 'Paid', source: '/bank', datacontenttype: 'application/json', data });
  const record = Kafka.binary(sdkEvent);
  const messages = [
    { key: 'i-7', value: JSON.stringify(record.value), headers: JSON.parse(JSON.stringify(record.headers)) },
  ];
  await (await connectProducer()).send({ topic: `${prefix}invoices`, messages });
  await expect
    .poll(() => receivedEvents[1])
    .toMatchObject({ id: sdkEvent.id, type: 'Paid', source: '/bank', time: sdkEvent.time, data });
});

test('plain records are each handled once, even identical ones, though the group is rewound', async () => {
  const { pool, rows } = await createTestDatabase();
  const topics = createTestTopics();
  const [topic, groupId] = [`${topics.prefix}clicks`, `${topics.prefix}counter.events`];
  await rows('create table clicks (id text, data json)');
  const counter = createSubscriber({ name: 'counter', pool, transport: topics.transport });
  counter.on('clicks', ({ id, data }, { client }) => client.query('insert into clicks values ($1, $2)', [id, data]));
  await startService(counter);
  const [producer, admin] = [await topics.connectProducer(), await topics.connectAdmin()];
  const sendClicks = (count) =>
    producer.send({
      topic,
      messages: Array.from({ length: count }, (_, i) => ({ partition: i % 2, value: '{"page":"home"}' })),
    });
  const readClickIds = async () => (await rows('select id from clicks')).map(({ id }) => id).sort();
  const getExpectedIds = (count) => Array.from({ length: count }, (_, i) => `clicks:${i % 2}:${i >> 1}`).sort();
  const fetchCommittedOffsets = async () =>
    (await admin.fetchOffsets({ groupId, topics: [topic] }))[0].partitions.map(({ offset }) => offset);
  const countPendingMessages = async () => (await rows('select from sagabox_counter.inbox_pending')).length;
  await waitForLeaders(admin, topic);
  await sendClicks(40);
  await expect.poll(readClickIds).toEqual(getExpectedIds(40));

  await counter.stop();
  // Only the offsets of an empty group can be set, and `stop()` may return before the consumer has left the group.
  await expect.poll(async () => (await admin.describeGroups([groupId])).groups[0].state).toBe('Empty');
  await admin.setOffsets({ groupId, topic, partitions: [0, 1].map((partition) => ({ partition, offset: '0' })) });
  expect(await fetchCommittedOffsets()).toEqual(['0', '0']);
  await sendClicks(2);
  await counter.start();
  await expect.poll(fetchCommittedOffsets).toEqual(['21', '21']);
  await expect.poll(countPendingMessages).toBe(0);
  expect(await readClickIds()).toEqual(getExpectedIds(42));
  expect(await counter.deadLetters.count()).toBe(0);
});
