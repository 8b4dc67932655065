// Publishes numbered entries, alternately in Avro and Protobuf, and inserts each received entry into `booked`.
import pg from 'pg';
import { createOutbox, createSubscriber } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { schemaRegistry } from 'sagabox/schemas';
import { AVRO_SCHEMA, avroValue, PROTO_SCHEMA, protoValue } from './invoice.ts';

const { DATABASE_URL, KAFKA_BROKERS, TOPIC_PREFIX, REGISTRY_URL } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });
const transport = kafkaTransport({ brokers: KAFKA_BROKERS, topicPrefix: TOPIC_PREFIX, topics: { partitions: 2 } });
const registry = schemaRegistry({ url: REGISTRY_URL });
const formats = { avro: registry.avro(AVRO_SCHEMA), protobuf: registry.protobuf(PROTO_SCHEMA, { message: 'Invoice' }) };

const outbox = createOutbox({ name: 'billing', pool, transport, formats });
const ledger = createSubscriber({ name: 'ledger', pool, transport, leaseMs: 1000 });
for (const [topic, { decode }] of Object.entries(formats)) {
  ledger.on(topic, { decode, retry: { attempts: 1 } }, ({ data }, { client }) =>
    client.query('insert into booked values ($1)', [data.cents]),
  );
}
await Promise.all([outbox.start(), ledger.start()]);

const client = await pool.connect();
for (;;) {
  await client.query('begin');
  // The test ends the load by setting `tap.open` to false.
  const { rows } = await client.query('insert into issued select from tap where open returning cents');
  for (const { cents } of rows) {
    const [topic, value] = BigInt(cents) % 2n ? ['avro', avroValue] : ['protobuf', protoValue];
    await outbox.publish(client, { topic, key: `k${cents.slice(-2)}`, type: 'Issued', data: { ...value, cents } });
  }
  await client.query('commit; select pg_sleep(0.003)');
}
