import * as fc from 'fast-check';
import pg from 'pg';
import * as sagabox from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { readSettings } from '../../../examples/shop/settings.ts';
import { mutateFields, unusualJson, unusualString } from './arbitraries.ts';
import { jobSaga } from './services.ts';

// No service is started, so none connects.
const serviceOptions = {
  name: 'a',
  pool: new pg.Pool(),
  transport: sagabox.localTransport(),
  schema: 'a',
  stopTimeoutMs: 1,
};
const VALID_OPTIONS = {
  createOrchestrator: { ...serviceOptions, sagas: [jobSaga], retentionMs: 1, outbox: {}, logger: undefined },
  createParticipant: { ...serviceOptions, retentionMs: 1, leaseMs: 1000 },
  createSubscriber: { ...serviceOptions, retentionMs: 1, connectionString: undefined },
  createOutbox: { ...serviceOptions, outbox: {} },
  createEventStore: { ...serviceOptions, topic: 'a' },
  createSelfListener: { ...serviceOptions, topic: 'a', transport: kafkaTransport({ brokers: '127.0.0.1:9092' }) },
  defineCommand: {
    participant: 'a',
    name: 'a',
    input: z.object({}),
    output: z.object({}),
    effect: 'none',
    rejections: {},
  },
  defineSaga: {
    name: 'a',
    version: 1,
    input: jobSaga.input,
    machine: jobSaga.machine,
    signals: {},
    topic: 'a',
    sensitive: [],
  },
  kafkaTransport: { brokers: '127.0.0.1:9092', topicPrefix: 'a', ssl: false, sasl: undefined, topics: {} },
};
const anyValue = fc.oneof(
  unusualJson,
  fc.constantFrom(Number.NaN, 1n, Symbol('symbol'), () => {}, new Date(0), [null]),
);

test.for(Object.keys(VALID_OPTIONS))('%s accepts its options, or refuses them with a SagaboxError', async (name) => {
  const factory = { ...sagabox, kafkaTransport }[name];
  factory(VALID_OPTIONS[name]);
  expect(() => factory()).toThrow(sagabox.SagaboxError);
  expect(() => factory({ ...VALID_OPTIONS[name], misspelled: 1 })).toThrow(/misspelled/);
  await fc.assert(
    fc.property(fc.oneof(anyValue, ...Array(4).fill(mutateFields(VALID_OPTIONS[name], anyValue))), (options) => {
      try {
        factory(options);
      } catch (error) {
        if (!(error instanceof sagabox.SagaboxError)) throw error;
        expect(error.code).toMatch(/^invalid_/);
      }
    }),
    { seed: 5, numRuns: 400 },
  );
});

test("any value in the shop's environment is accepted, or refused with the variable's name", async () => {
  await fc.assert(
    fc.property(
      fc.constantFrom('PORT', 'DATABASE_URL', 'GATEWAY_URL', 'KAFKA_BROKERS'),
      unusualString,
      (name, value) => {
        try {
          readSettings({ [name]: value });
        } catch (error) {
          expect(error.message).toMatch(new RegExp(`^${name}: `));
        }
      },
    ),
    { seed: 6, numRuns: 300 },
  );
});
