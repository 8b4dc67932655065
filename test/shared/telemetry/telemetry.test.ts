import { inspect } from 'node:util';
import { SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import pino from 'pino';
import { createEventStore, localTransport } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { beforeEach, expect, test } from 'vitest';
import { createTestDatabase, createUniqueName, startService } from '../../helpers/database.ts';
import { CARD, createServices, NOTE, startOrder } from './workload.ts';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
beforeEach(() => exporter.reset());

const TRANSPORTS = {
  'in process': localTransport,
  'over Kafka': () =>
    kafkaTransport({
      brokers: process.env.KAFKA_BROKERS,
      topicPrefix: `${createUniqueName('t')}.`,
      topics: { partitions: 1 },
    }),
};

function createRecordingLogger() {
  const lines = [];
  return { lines, logger: pino({ level: 'trace' }, { write: (line) => lines.push(JSON.parse(line)) }) };
}

async function startServices(transport) {
  const { pool } = await createTestDatabase({ max: 20 });
  const { logger, lines } = createRecordingLogger();
  const services = await Promise.all(createServices({ pool, transport, logger }).map(startService));
  return { orchestrator: services[0], mailer: services.at(-1), lines };
}

test.for(Object.keys(TRANSPORTS))("each saga is one trace, under its caller's span, %s", async (transport) => {
  const { orchestrator } = await startServices(TRANSPORTS[transport]());
  const completedSpans = ['order.events process', 'charge run', 'pack run'];
  const expectedSpans = {
    a: completedSpans,
    b: completedSpans,
    c: completedSpans,
    undone: ['reserve compensate', 'charge run'],
  };
  const traceIds = {};
  // The sagas start concurrently, so that they share batches.
  await Promise.all(
    Object.keys(expectedSpans).map((id) =>
      trace.getTracer('shop').startActiveSpan('checkout', async (span) => {
        traceIds[id] = span.spanContext().traceId;
        await startOrder(orchestrator, id, id === 'undone' ? 'rejection' : 'none');
        span.end();
      }),
    ),
  );
  for (const [id, names] of Object.entries(expectedSpans)) {
    await orchestrator.waitFor(id);
    const getSpans = () => exporter.getFinishedSpans().filter((span) => span.spanContext().traceId === traceIds[id]);
    await expect
      .poll(() =>
        getSpans()
          .map(({ name }) => name)
          .sort(),
      )
      .toEqual(['checkout', 'saga order', 'reserve run', ...names].sort());
    const spanIds = getSpans().map((span) => span.spanContext().spanId);
    const roots = getSpans().filter((span) => !spanIds.includes(span.parentSpanContext?.spanId));
    expect(roots.map(({ name }) => name)).toEqual(['checkout']);
    expect(getSpans().find(({ name }) => name === 'charge run').attributes['sagabox.saga_id']).toBe(id);
  }
  expect(new Set(exporter.getFinishedSpans().map((span) => span.spanContext().traceId)).size).toBe(4);
});

test('errors that quote payloads reach no span, log or metric, and the logs name the saga', async () => {
  const { orchestrator, mailer, lines } = await startServices(localTransport());
  const compensatedFaults = ['handler', 'drizzle', 'pg', 'external', 'batch', 'rejection'];
  const faults = [...compensatedFaults, 'machine', 'undo', 'output', 'subscriber'];
  await Promise.all([...faults, 'start'].map((fault) => startOrder(orchestrator, fault, fault).catch(() => {})));
  const getHistoryJson = async (id) => JSON.stringify(await orchestrator.getHistory(id));
  for (const id of [...compensatedFaults, 'machine', 'output']) await orchestrator.waitFor(id);
  for (const id of ['handler', 'drizzle', 'pg', 'external', 'machine', 'undo']) {
    await expect.poll(() => getHistoryJson(id)).toMatch(new RegExp(`"message":"[^}]*${CARD}`));
  }
  await expect.poll(() => mailer.deadLetters.count()).toBe(1);
  await orchestrator.act('undo', { action: 'abandon', by: 'on-call', reason: `Refunded ${CARD} by hand` });

  await expect
    .poll(() => lines)
    .toEqual(
      expect.arrayContaining(
        [
          { msg: 'A saga is parked and needs a person', sagaId: 'machine', cause: 'machine_threw' },
          { msg: 'A handler failed', sagaId: 'handler', participant: 'inventory', attempt: 1 },
          { msg: 'A saga has ended', sagaId: 'rejection', status: 'compensated' },
          { msg: 'An operator acted on a saga', sagaId: 'undo', by: 'on-call' },
          { msg: 'A message became a dead letter', correlationId: 'subscriber', service: 'mailer' },
        ].map((fields) => expect.objectContaining(fields)),
      ),
    );
  const spans = exporter.getFinishedSpans().map(({ name, attributes, events, status, links }) => {
    return { name, attributes, events, status, links };
  });
  const failedSpanNames = spans.filter(({ status }) => status.code === SpanStatusCode.ERROR).map(({ name }) => name);
  expect(failedSpanNames).toEqual(
    expect.arrayContaining(['reserve run', 'charge run', 'pack run', 'order.events process']),
  );
  const telemetryOutputs = [
    JSON.stringify(lines),
    inspect(spans, { depth: null, maxArrayLength: null }),
    await orchestrator.metrics.metrics(),
  ];
  for (const text of telemetryOutputs) expect(text).not.toMatch(new RegExp(`${CARD}|${NOTE}`));
});

test("a projection's error is in its status, and not in the log", async () => {
  const { pool } = await createTestDatabase();
  const { logger, lines } = createRecordingLogger();
  const ledger = createEventStore({ name: 'ledger', pool, logger, transport: localTransport(), topic: 'accounts' });
  const totals = ledger.project({
    name: 'totals',
    tables: 'create table totals (cents int)',
    apply: ({ data }, { client }) => client.query('insert into totals values ($1)', [data.card]),
  });
  await startService(ledger);
  const client = await pool.connect();
  await client.query('begin');
  await ledger.append(client, 'account-7', [{ type: 'Opened', data: { card: CARD } }], { expectedVersion: 0 });
  await client.query('commit').finally(() => client.release());
  await expect.poll(async () => JSON.stringify(await totals.status())).toContain(CARD);
  expect(lines).toContainEqual(expect.objectContaining({ msg: 'A projection is stuck', projection: 'totals' }));
  expect(JSON.stringify(lines)).not.toContain(CARD);
});
