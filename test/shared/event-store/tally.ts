import { createSelfListener } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { z } from 'zod';

export const CREATE_VOTES_SQL = 'create table votes (position serial, key text, n int)';
export const createVote = (key, n) => ({ key, type: 'Voted', data: { n }, idempotencyKey: `vote-${n}` });

export function createTally(connectionString, topicPrefix, kafka = {}) {
  const transport = kafkaTransport({ brokers: process.env.KAFKA_BROKERS, topicPrefix, ...kafka });
  const tally = createSelfListener({ name: 'tally', connectionString, transport, topic: 'votes', leaseMs: 1000 });
  const options = {
    type: 'Voted',
    schema: z.object({ n: z.int(), comment: z.string().optional() }),
    retry: { attempts: 1 },
  };
  return tally.on(options, async ({ key, data }, { client }) => {
    if (data.n < 0) throw new Error('No such candidate');
    await client.query('insert into votes (key, n) values ($1, $2)', [key, data.n]);
  });
}
