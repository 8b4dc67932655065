// Writes meter readings to Kafka first. It uses DATABASE_URL and KAFKA_BROKERS, or else starts temporary servers.
import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { createSelfListener } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { z } from 'zod';
import { startKafka, startPostgres } from '../../scripts/services/index.ts';

const postgres = process.env.DATABASE_URL ? undefined : await startPostgres();
const kafka = process.env.KAFKA_BROKERS ? undefined : await startKafka();
const pool = new pg.Pool({ connectionString: postgres?.url ?? process.env.DATABASE_URL });
const transport = kafkaTransport({ brokers: kafka?.brokers ?? process.env.KAFKA_BROKERS, topicPrefix: 'example.' });
await pool.query('create table if not exists usage (meter text primary key, wh int not null)');

const meters = createSelfListener({ name: 'meters', pool, transport, topic: 'usage' });
meters.on({ type: 'Used', schema: z.object({ wh: z.int().min(0) }) }, ({ key, data }, { client }) =>
  client.query('insert into usage values ($1, $2) on conflict (meter) do update set wh = usage.wh + $2', [
    key,
    data.wh,
  ]),
);
await meters.start();

const meter = `meter-${randomUUID()}`;
const reportUsage = (hour: string, wh: number): Promise<{ id: string }> =>
  meters.publish({ key: meter, type: 'Used', data: { wh }, idempotencyKey: hour });

await reportUsage('09:00', 300);
// Simulates a retry after a lost acknowledgement. The idempotency key deduplicates it.
await reportUsage('09:00', 300);
const { id } = await reportUsage('10:00', 450);
console.log('Kafka has acknowledged three reports.');

await meters.waitFor(id);
const { rows } = await pool.query('select wh from usage where meter = $1', [meter]);
console.log(`The database counts ${rows[0].wh} Wh.`);

await meters.stop();
await pool.end();
await Promise.all([postgres?.close(), kafka?.close()]);
