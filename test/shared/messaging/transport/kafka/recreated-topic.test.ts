import { expect, test } from 'vitest';
import { createLatch } from '../../../../helpers/latch.ts';
import { createKafkaHarness, createMessages } from './harness.ts';

/** Whether the broker has deleted the topic's records. Until then it accepts new records, and deletes those too. */
async function isTopicEmpty(admin, topic) {
  if (!(await admin.listTopics()).includes(topic)) return true;
  return (await admin.fetchTopicOffsets(topic))[0].high === '0';
}

test('a consumer recreates a topic that is deleted, and reads it from its start', async (context) => {
  const { producer, startConsumer, withAdmin, topicPrefix } = createKafkaHarness(context, {
    topics: { partitions: 1 },
  });
  const consumer = await startConsumer();
  await producer.send(createMessages(3));
  await expect.poll(() => consumer.received.length).toBe(3);
  const topic = `${topicPrefix}events`;
  await withAdmin((admin) => admin.deleteTopics({ topics: [topic] }));
  await expect.poll(() => withAdmin((admin) => isTopicEmpty(admin, topic))).toBe(true);
  await producer.send(createMessages(10, { firstId: 3 }));
  await expect.poll(() => new Set(consumer.getIds()).size).toBe(13);
});

test('a topic that is recreated before its consumer detects the deletion is read from its start', async (context) => {
  const { producer, startConsumer, withAdmin, topicPrefix } = createKafkaHarness(context, {
    topics: { partitions: 1 },
  });
  const consumer = await startConsumer();
  await producer.send(createMessages(3));
  await expect.poll(() => consumer.received.length).toBe(3);
  const topic = `${topicPrefix}events`;
  await withAdmin(async (admin) => {
    await admin.deleteTopics({ topics: [topic] });
    await admin.createTopics({ topics: [{ topic, numPartitions: 1 }], waitForLeaders: false });
    await expect.poll(() => isTopicEmpty(admin, topic)).toBe(true);
  });
  await producer.send(createMessages(10, { firstId: 3 }));
  await expect.poll(() => new Set(consumer.getIds()).size).toBe(13);
});

test('a topic that is recreated while fetching is paused is read from its start', async (context) => {
  const { producer, startConsumer, withAdmin, createTopic, topicPrefix } = createKafkaHarness(context, {
    topics: { partitions: 1 },
  });
  const resumed = createLatch();
  const consumer = await startConsumer({ receive: () => resumed.opened });
  // 5,000 messages that are not yet durable pause fetching.
  await producer.send(createMessages(5000));
  await expect.poll(() => consumer.received.length).toBe(5000);
  await withAdmin(async (admin) => {
    await admin.deleteTopics({ topics: [`${topicPrefix}events`] });
    await expect.poll(() => admin.listTopics()).not.toContain(`${topicPrefix}events`);
  });
  await createTopic('events');
  await createKafkaHarness(context, { topicPrefix }).producer.send(createMessages(5100, { firstId: 5000 }));
  resumed.open();
  await expect.poll(() => new Set(consumer.getIds()).size).toBe(10_100);
});
