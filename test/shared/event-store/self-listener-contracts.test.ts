import { createSelfListener } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { createTestDatabase, startService } from '../../helpers/database.ts';
import { createKafkaHarness, getSharedBrokers } from '../messaging/transport/kafka/harness.ts';

async function createFixture(context) {
  const database = await createTestDatabase();
  const kafka = createKafkaHarness(context);
  const createReplica = () => {
    const transport = kafkaTransport({
      brokers: getSharedBrokers(),
      topicPrefix: kafka.topicPrefix,
      topics: { partitions: 1 },
    });
    return createSelfListener({ name: 'reviews', pool: database.pool, transport, topic: 'reviews' });
  };
  return { ...database, kafka, createReplica };
}

test("fields that the handler's schema strips are not sent, and a generated default is no conflict", async (context) => {
  const { kafka, createReplica } = await createFixture(context);
  const schema = z.object({ text: z.string(), id: z.uuid().default(() => crypto.randomUUID()) });
  const listener = await startService(createReplica().on({ schema }, () => {}));
  const text = 'x'.repeat(500_000);
  const event = { key: 'a', type: 'Reviewed', data: { text, password: 'secret' }, idempotencyKey: 'request-1' };
  const receipt = await listener.publish(event);
  expect(await listener.publish(event)).toEqual(receipt);
  const { received } = await kafka.startConsumer({ topics: ['reviews'] });
  await expect
    .poll(() => received.map(({ payload }) => Object.keys(JSON.parse(payload))))
    .toEqual([['text'], ['text']]);
});

test("an event waits for a replica that has the publisher's handler and schema", async (context) => {
  const { kafka, rows, createReplica } = await createFixture(context);
  const oldReplica = await startService(createReplica().on({ type: 'Rated', schema: z.enum(['good']) }, () => {}));
  const headers = { ce_source: 'reviews' };
  await (await kafka.connectKafkaJsProducer()).send({
    topic: `${kafka.topicPrefix}reviews`,
    messages: [
      { key: 'a', value: '"great"', headers: { ...headers, ce_id: 'new-value', ce_type: 'Rated' } },
      { key: 'b', value: '1', headers: { ...headers, ce_id: 'new-type', ce_type: 'Flagged' } },
    ],
  });
  await expect.poll(() => rows('select from sagabox_reviews.inbox_pending where attempts > 0')).toHaveLength(2);
  await oldReplica.stop();
  const newReplica = await startService(createReplica().on(() => {}));
  await Promise.all(['new-value', 'new-type'].map((id) => newReplica.waitFor(id)));
  expect(await newReplica.deadLetters.count()).toBe(0);
});
