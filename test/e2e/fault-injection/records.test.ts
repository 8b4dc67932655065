import { randomUUID } from 'node:crypto';
import * as fc from 'fast-check';
import { SagaboxError } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { expect, test } from 'vitest';
import { readBatches } from '../../../shared/messaging/transport/kafka/client/batch-reader.ts';
import { FIELD_OFFSET, writeBatch } from '../../../shared/messaging/transport/kafka/client/batch-writer.ts';
import { crc32c } from '../../../shared/messaging/transport/kafka/client/kafkajs.ts';
import { HEADERS, toMessage } from '../../../shared/messaging/transport/kafka/envelope.ts';
import { decodeReply, decodeRequest, REPLY_TYPE, REQUEST_TYPE } from '../../../shared/protocol/requests-and-replies.ts';
import { createTestDatabase, startService } from '../../helpers/database.ts';
import {
  createKafkaHarness,
  createTestMessage,
  getSharedBrokers,
} from '../../shared/messaging/transport/kafka/harness.ts';
import { mutateFields, unusualString } from './arbitraries.ts';
import { CREATE_EFFECTS_TABLE_SQL, createAllServices, createIds, submitWorkload } from './services.ts';

const STEP_FIELDS = { kind: 'run', sagaId: 'unknown-saga', stepId: 'step', round: 0 };
const REQUEST = {
  ...STEP_FIELDS,
  command: 'write',
  issuedAt: 1e12,
  replyTo: 'other-replies',
  input: { id: 'unknown-saga' },
};
const REPLY = { ...STEP_FIELDS, outcome: 'failed', error: { code: 'refused', details: {} } };
const bytes = fc.uint8Array({ maxLength: 60 }).map((array) => Buffer.from(array));
const generatePayload = (validBody) =>
  fc.oneof(bytes, ...Array(4).fill(mutateFields(validBody).map((body) => Buffer.from(JSON.stringify(body)))));

test('any headers produce a message with an id, a valid time and text that Postgres can store', async () => {
  const time = fc.stringMatching(/^[0-9]{4}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-6]0:[0-6]0(Z|[+-][0-2][0-9]:[0-6]0)$/);
  const header = fc.option(fc.oneof(unusualString, time), { nil: undefined });
  const headers = fc.array(header, { minLength: HEADERS.length, maxLength: HEADERS.length });
  const record = fc.record({
    offset: fc.nat(),
    timestampMs: fc.maxSafeInteger(),
    key: unusualString,
    value: bytes,
    headers,
  });
  await fc.assert(
    fc.property(record, (kafkaRecord) => {
      const { payload, dataVersion, ...text } = toMessage('events', 0, kafkaRecord);
      expect(Object.values(text).join()).not.toContain('\0');
      expect(text.id).toMatch(/^.{1,200}$/s);
      expect(Date.parse(text.time)).not.toBeNaN();
      expect(dataVersion >= 1 && dataVersion < 2 ** 31 && Number.isInteger(dataVersion)).toBe(true);
      expect(payload).toBe(kafkaRecord.value);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test.for([
  [REQUEST_TYPE, REQUEST, decodeRequest],
  [REPLY_TYPE, REPLY, decodeReply],
])('any payload is a %s, or is refused with a short reason', async ([type, validBody, decode]) => {
  const outcomes = new Set();
  await fc.assert(
    fc.property(generatePayload(validBody), (payload) => {
      try {
        expect(decode(createTestMessage({ type, payload })).sagaId).toMatch(/^[^\0]{1,200}$/);
        outcomes.add('read');
      } catch (error) {
        if (!(error instanceof SagaboxError)) throw error;
        expect(error.message.length).toBeLessThan(2000);
        outcomes.add('refused');
      }
    }),
    { seed: 2, numRuns: 2000 },
  );
  expect(outcomes.size).toBe(2);
});

test('a batch of any content with a valid checksum is decoded or delivered as raw bytes, and never blocks its partition', async () => {
  const { bytes: validBatch } = writeBatch(
    [createTestMessage({ id: 'a' }), createTestMessage({ id: 'b' })],
    0,
    2,
    10_000,
    0,
  );
  const byteIndex = fc.oneof(
    fc.constant(FIELD_OFFSET.attributes + 1),
    fc.integer({ min: FIELD_OFFSET.count, max: validBatch.length - 1 }),
  );
  await fc.assert(
    fc.property(fc.array(fc.tuple(byteIndex, fc.nat(255)), { minLength: 1, maxLength: 4 }), (changes) => {
      const batches = Buffer.from(validBatch);
      for (const [index, byte] of changes) batches[index] = byte;
      batches.writeUInt32BE(crc32c(batches.subarray(FIELD_OFFSET.attributes)) >>> 0, FIELD_OFFSET.crc);
      const { records, nextOffset: next } = readBatches({ batches, aborted: [] }, 0, 10_000);
      expect(next).toBe(2);
      for (const record of records) expect(Date.parse(toMessage('events', 0, record).time)).not.toBeNaN();
    }),
    { seed: 3, numRuns: 3000 },
  );
});

test('malformed records on the topics of every kind of service become dead letters, and later messages are processed', async (context) => {
  const { topicPrefix, connectKafkaJsProducer } = createKafkaHarness(context);
  const { url, pool, rows } = await createTestDatabase({ max: 20 });
  await rows(CREATE_EFFECTS_TABLE_SQL);
  const transport = kafkaTransport({ brokers: getSharedBrokers(), topicPrefix, topics: { partitions: 1 } });
  const services = createAllServices(() => ({ pool, transport }));
  await Promise.all(Object.values(services).map(startService));

  const deepJson = `${'['.repeat(100_000)}${']'.repeat(100_000)}`;
  const notJson = Buffer.from([0xff, 0, 0xfe]);
  const producer = await connectKafkaJsProducer();
  for (const [topic, type, validBody] of [
    ['sagabox.worker.commands', REQUEST_TYPE, REQUEST],
    ['sagabox.worker.commands', REQUEST_TYPE, { ...REQUEST, command: 'call' }],
    ['sagabox.orchestrator.replies', REPLY_TYPE, REPLY],
    ['news', 'Published', {}],
  ]) {
    const unusualHeaders = fc.dictionary(fc.constantFrom(...HEADERS.slice(2)), fc.oneof(unusualString, bytes), {
      maxKeys: 3,
    });
    const samples = await fc.sample(fc.tuple(unusualString, unusualHeaders, generatePayload(validBody)), {
      seed: 4,
      numRuns: 60,
    });
    const nested = JSON.stringify({
      ...validBody,
      input: { id: 'deep', more: 0 },
      error: { code: 'deep', details: 0 },
    });
    samples.push(['', {}, notJson], ['', {}, Buffer.from(nested.replaceAll(':0}', `:${deepJson}}`))]);
    for (const [key, headers, sample] of samples) {
      const value = sample.includes('"step"') ? sample.toString().replace('"step"', `"${randomUUID()}"`) : sample;
      const record = { key, value, headers: { ...headers, ce_type: type, ce_id: randomUUID() } };
      await producer.send({ topic: topicPrefix + topic, messages: [record] });
    }
  }
  await submitWorkload(services, url, createIds('valid', 3));

  await expect.poll(async () => (await rows("select from effects where id like 'valid_'")).length).toBe(9);
  for (const id of createIds('valid', 3)) expect((await services.orchestrator.waitFor(id)).status).toBe('completed');
  for (const { service, deadLetters } of [services.participant, services.orchestrator, services.subscriber]) {
    // Only a command with no handler may remain pending.
    const pendingSql = `select left(encode(payload, 'escape'), 300) from ${service.db.schema}.inbox_pending
      where (${service.name !== 'worker'} or encode(payload, 'escape') ~ '"command":"(write|call)"')`;
    // An event may wait behind the dead letter of its key.
    const unblockedPendingSql = `${pendingSql} and (lane is null or lane not in (select lane from ${service.db.schema}.inbox_dead where holds_lane))`;
    await expect.poll(() => rows(unblockedPendingSql), { timeout: 15_000 }).toEqual([]);
    const deadLetterDetails = await Promise.all(
      (await deadLetters.list({ limit: 500 })).map(({ id }) => deadLetters.get(id)),
    );
    expect(deadLetterDetails.find(({ message }) => notJson.equals(message.payload))?.reason).toMatch(/JSON/);
    expect(service.getReadinessErrors()).toEqual([]);
  }
});
