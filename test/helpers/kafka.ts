import { setTimeout as sleep } from 'node:timers/promises';
import kafkajs from 'kafkajs';

/** Creates a plain kafkajs client. The default `connectionTimeout` of 1 s is too short on a loaded machine. */
export const createKafkaJsClient = (brokers) =>
  new kafkajs.Kafka({ brokers, connectionTimeout: 30_000, logLevel: kafkajs.logLevel.NOTHING });

/**
 * Waits until every partition of `topic` has a leader. A broker initializes a new topic's partitions asynchronously,
 * and if one partition rejects a produce request, kafkajs resends to all of them, which creates duplicates.
 */
export async function waitForLeaders(admin, topic) {
  for (const deadline = performance.now() + 30_000; ; await sleep(25)) {
    try {
      return await admin.fetchTopicOffsets(topic);
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
  }
}

/** Creates a topic. The kafkajs option `waitForLeaders` fails if the broker's metadata lacks the topic. */
export async function createTopic(admin, topicConfig) {
  await admin.createTopics({ topics: [topicConfig], waitForLeaders: false });
  await waitForLeaders(admin, topicConfig.topic);
}
