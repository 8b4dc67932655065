import { randomUUID } from 'node:crypto';
import kafkajs from 'kafkajs';
import { kafkaTransport } from 'sagabox/kafka';
import { onTestFinished } from 'vitest';
import { createKafkaJsClient } from './kafka.ts';

/** Creates a unique topic prefix, a Sagabox transport and a plain kafkajs client. Clients close when the test ends. */
export function createTestTopics() {
  const kafka = {
    brokers: process.env.KAFKA_BROKERS,
    topicPrefix: `i${randomUUID().slice(0, 8)}.`,
    topics: { partitions: 2 },
  };
  const kafkaJs = createKafkaJsClient(kafka.brokers.split(','));
  const connectClient = async (client) => {
    await client.connect();
    onTestFinished(() => client.disconnect());
    return client;
  };
  return {
    kafka,
    prefix: kafka.topicPrefix,
    transport: kafkaTransport(kafka),
    connectAdmin: () => connectClient(kafkaJs.admin()),
    connectProducer: () =>
      connectClient(kafkaJs.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner })),
    /** Returns an array to which each record of `topic` is appended as it arrives. */
    async collectRecords(topic) {
      const records = [];
      const consumer = await connectClient(kafkaJs.consumer({ groupId: randomUUID(), maxWaitTimeInMs: 100 }));
      await consumer.subscribe({ topic: kafka.topicPrefix + topic, fromBeginning: true });
      await consumer.run({ eachMessage: async ({ message }) => void records.push(message) });
      return records;
    },
  };
}

export async function runInTransaction(pool, callback) {
  const client = await pool.connect();
  try {
    await client.query('begin');
    return await callback(client);
  } finally {
    await client.query('commit').finally(() => client.release());
  }
}
