// Carries the same invoices as JSON, Avro and Protobuf from `publish` through Kafka to a subscriber's handler.
// Usage: npm run bench:schemas [-- --quick]
import { randomBytes } from 'node:crypto';
import { parseArgs } from 'node:util';
import pg from 'pg';
import { createOutbox, createSubscriber } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { type SchemaFormat, schemaRegistry } from 'sagabox/schemas';
import { startKafka, startPostgres, startRegistry } from '../scripts/services/index.ts';
import { measureRate, median } from './measurement.ts';
import { formatInteger } from './table.ts';

const AVRO_SCHEMA = `{ "type": "record", "name": "Invoice", "fields": [
  { "name": "id", "type": "string" },
  { "name": "customer", "type": "string" },
  { "name": "status", "type": { "type": "enum", "name": "Status", "symbols": ["OPEN", "PAID"] } },
  { "name": "lines", "type": { "type": "array", "items": { "type": "record", "name": "Line", "fields": [
    { "name": "sku", "type": "string" }, { "name": "quantity", "type": "int" }, { "name": "cents", "type": "long" }] } } }] }`;
const PROTO_SCHEMA = `syntax = "proto3";
message Invoice {
  enum Status { OPEN = 0; PAID = 1; }
  message Line { string sku = 1; int32 quantity = 2; int64 cents = 3; }
  string id = 1; string customer = 2; Status status = 3; repeated Line lines = 4;
}`;

const { quick } = parseArgs({ options: { quick: { type: 'boolean' } } }).values;
const RUN_COUNT = quick ? 1 : 3;
const SIZES = [
  { lines: 2, events: quick ? 5000 : 20_000, eventsPerCommit: 100 },
  { lines: 2000, events: quick ? 300 : 1000, eventsPerCommit: 5 },
];

interface FormatResult {
  bytes: number;
  publishedPerSecond: number;
  handledPerSecond: number;
}

const { DATABASE_URL, KAFKA_BROKERS, SCHEMA_REGISTRY_URL } = process.env;
const servers = await Promise.all([
  DATABASE_URL ? undefined : startPostgres(),
  KAFKA_BROKERS ? undefined : startKafka({ jvm: ['-Xmx1g'] }),
  SCHEMA_REGISTRY_URL ? undefined : startRegistry(),
]);
const connectionString = DATABASE_URL || servers[0]?.url;
const registry = schemaRegistry({ url: SCHEMA_REGISTRY_URL || servers[2]?.url });
const formats = { JSON: undefined, Avro: registry.avro(AVRO_SCHEMA), Protobuf: registry.protobuf(PROTO_SCHEMA) };

/** Publishes all events with no relay running, then times their delivery to the handler. */
async function measureFormat(format: SchemaFormat | undefined, size: (typeof SIZES)[number]): Promise<FormatResult> {
  const { events, eventsPerCommit } = size;
  const runId = `schemas_${randomBytes(4).toString('hex')}`;
  const transport = kafkaTransport({ brokers: KAFKA_BROKERS || servers[1]?.brokers, topicPrefix: `${runId}.` });
  const sharedOptions = { name: 'billing', schema: runId, connectionString, transport };
  const writer = createOutbox({ ...sharedOptions, formats: format && { invoices: format }, outbox: { relay: false } });
  const relay = createOutbox(sharedOptions);
  const ledger = createSubscriber({ name: 'ledger', schema: `${runId}_ledger`, connectionString, transport });
  const lines = Array.from({ length: size.lines }, (_, i) => ({ sku: `sku-${i}`, quantity: 3, cents: 1999 + i }));
  let remainingLineCount = events * lines.length;
  const allHandled = new Promise<void>((resolve) =>
    ledger.on('invoices', { decode: format?.decode }, ({ data }) => {
      remainingLineCount -= (data as { lines: unknown[] }).lines.length;
      if (remainingLineCount === 0) resolve();
    }),
  );
  const client = new pg.Client(connectionString);

  await client.connect();
  try {
    await Promise.all([writer.start(), ledger.start()]);
    const publishedPerSecond = await measureRate(events, async () => {
      for (let offset = 0; offset < events; offset += eventsPerCommit) {
        const batch = Array.from({ length: eventsPerCommit }, (_, i) => {
          const data = { id: `invoice-${offset + i}`, customer: 'customer-4711', status: 'PAID', lines };
          return { topic: 'invoices', key: data.id, type: 'InvoiceIssued', data };
        });
        await client.query('begin');
        await writer.publish(client, batch);
        await client.query('commit');
      }
    });
    const { rows } = await client.query(`select avg(length(payload))::int as bytes from ${runId}.outbox`);
    const handledPerSecond = await measureRate(events, () => Promise.all([relay.start(), allHandled]));
    return { bytes: rows[0].bytes, publishedPerSecond, handledPerSecond };
  } finally {
    await Promise.all([writer.stop(), relay.stop(), ledger.stop()]);
    await client.query(`drop schema if exists ${runId}, ${runId}_ledger cascade`).finally(() => client.end());
  }
}

try {
  console.log('| Invoice lines | Format | Bytes | Published/s | Relayed and handled/s |\n|---|---|---|---|---|');
  for (const size of SIZES) {
    const rows = Object.entries(formats).map(([name, format]) => ({ name, format, results: [] as FormatResult[] }));
    for (const { format } of rows) await measureFormat(format, { ...size, events: size.events / 5 });
    // Interleave the formats, so that a change in machine load affects all of them equally.
    for (let run = 0; run < RUN_COUNT; run++)
      for (const row of rows) row.results.push(await measureFormat(row.format, size));
    for (const { name, results } of rows) {
      const cells = (['bytes', 'publishedPerSecond', 'handledPerSecond'] as const).map((field) =>
        formatInteger(median(results.map((result) => result[field]))),
      );
      console.log(`| ${size.lines} | ${name} | ${cells.join(' | ')} |`);
    }
  }
} finally {
  await Promise.all(servers.map((server) => server?.close()));
}
