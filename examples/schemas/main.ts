// Publishes an invoice in Avro and its payment in Protobuf, reads both back, and prints two validation errors.
// Usage: npm run schemas. It starts whichever of DATABASE_URL, KAFKA_BROKERS and SCHEMA_REGISTRY_URL is not set.
import { readFile } from 'node:fs/promises';
import { drizzle } from 'drizzle-orm/node-postgres';
import pg from 'pg';
import { createOutbox, createSubscriber, type SagaboxError } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { schemaRegistry } from 'sagabox/schemas';
import { startKafka, startPostgres, startRegistry } from '../../scripts/services/index.ts';

const { DATABASE_URL, KAFKA_BROKERS, KAFKA_TOPIC_PREFIX = 'schemas.', SCHEMA_REGISTRY_URL } = process.env;
const servers = await Promise.all([
  DATABASE_URL ? undefined : startPostgres(),
  KAFKA_BROKERS ? undefined : startKafka(),
  SCHEMA_REGISTRY_URL ? undefined : startRegistry(),
]);
const pool = new pg.Pool({ connectionString: DATABASE_URL || servers[0]?.url });
const db = drizzle(pool);
const transport = kafkaTransport({ brokers: KAFKA_BROKERS || servers[1]?.brokers, topicPrefix: KAFKA_TOPIC_PREFIX });
const registry = schemaRegistry({ url: SCHEMA_REGISTRY_URL || servers[2]?.url, timeoutMs: 30_000 });

const avroSchema = await readFile(new URL('invoice.avsc', import.meta.url), 'utf8');
const invoices = registry.avro(avroSchema);
const payments = registry.protobuf(await readFile(new URL('payment.proto', import.meta.url)));

const billing = createOutbox({ name: 'billing', pool, transport, formats: { invoices, payments } });
const ledger = createSubscriber({ name: 'ledger', pool, transport });
const key = `invoice-${Date.now()}`;
const received = Object.entries({ invoices, payments }).map(
  ([topic, { decode }]) =>
    new Promise((resolve) => ledger.on(topic, { decode }, (event) => event.key === key && resolve(event.data))),
);
await Promise.all([billing.start(), ledger.start()]);

const invoice = { id: key, total: '42.50', currency: 'EUR' };
await db.transaction((tx) =>
  billing.publish(tx, [
    { topic: 'invoices', key, type: 'InvoiceIssued', data: invoice },
    { topic: 'payments', key, type: 'PaymentMade', data: { invoice_id: key, cents: 4250 } },
  ]),
);
for (const data of await Promise.all(received)) console.log('Received', data);

const printError = ({ code, message }: SagaboxError): void => console.log(`Refused as ${code}: ${message}`);
const invalidEvent = { topic: 'invoices', key, type: 'InvoiceIssued', data: { ...invoice, total: '42.499' } };
await db.transaction((tx) => billing.publish(tx, invalidEvent)).catch(printError);

// This schema is incompatible: `amount` has no default, so it cannot read the invoices already on the topic.
const incompatibleFormat = registry.avro(avroSchema.replace('"name": "total"', '"name": "amount"'));
const nextRelease = createOutbox({ name: 'billing', pool, transport, formats: { invoices: incompatibleFormat } });
await nextRelease.start().catch(printError);

await Promise.all([billing.stop(), ledger.stop(), nextRelease.stop()]);
await pool.end();
await Promise.all(servers.map((server) => server?.close()));
