import { createOrchestrator, localTransport } from 'sagabox';
import { expect, test } from 'vitest';
import { defineOrderSaga } from './runtime/harness.ts';

// No test starts the orchestrator, so it never connects.
const options = { connectionString: 'postgres://127.0.0.1/none', transport: localTransport(), sagas: [] };

test('a misspelt option is an error', () => {
  expect(() => createOrchestrator({ ...options, retention: 5 })).toThrow(/retention/);
  expect(() => createOrchestrator({ ...options, connectionString: undefined })).toThrow(/`pool` or `connectionString`/);
  expect(() => createOrchestrator({ ...options, sagas: [defineOrderSaga(), defineOrderSaga()] })).toThrow(
    /Two different sagas/,
  );
});

test("a slow reading of the database's clock does not set the time back, and a quick one corrects it", () => {
  const { clock } = createOrchestrator(options).service;
  const before = clock.now();
  clock.update(before - 5000, performance.now() - 6000);
  expect(clock.now()).toBeGreaterThanOrEqual(before);
  clock.update(before - 3_600_000, performance.now());
  expect(clock.now()).toBeLessThan(before - 3_000_000);
});
