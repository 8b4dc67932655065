// Outbox helpers that the relay benchmark and its service process share.
import type pg from 'pg';
import { createOutbox, type OutboxOptions, type Publisher } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';

/** Reads the monotonic clock, which is the same in every process on the machine. */
export const readClockMs = (): number => Number(process.hrtime.bigint()) / 1e6;

export async function startOutbox(
  name: string,
  pool: pg.Pool,
  brokers: string,
  outbox: OutboxOptions,
): Promise<Publisher> {
  const publisher = createOutbox({
    name,
    pool,
    outbox,
    transport: kafkaTransport({ brokers, topicPrefix: `${name}.` }),
  });
  await publisher.start();
  return publisher;
}

/** Publishes one event per key in one transaction. Returns the time at which COMMIT was sent. */
export async function publishAndCommit(
  pool: pg.Pool,
  outbox: Publisher,
  topic: string,
  keys: string[],
  bytes: number,
): Promise<number> {
  const data = 'x'.repeat(bytes - 2);
  const client = await pool.connect();
  await client.query('begin');
  const events = keys.map((key) => ({ topic, key, type: 'Placed', data }));
  await outbox.publish(client, events);
  const committedAt = readClockMs();
  await client.query('commit');
  client.release();
  return committedAt;
}
