import { drizzle } from 'drizzle-orm/node-postgres';
import {
  createEventStore,
  createOrchestrator,
  createOutbox,
  createParticipant,
  createSubscriber,
  localTransport,
} from 'sagabox';
import { expect, test } from 'vitest';
import { createTestDatabase, startService } from '../../helpers/database.ts';
import { defineOrderSaga } from './harness.ts';

test('no method of a service that was never started creates a schema', async () => {
  const { pool, rows } = await createTestDatabase();
  const options = { pool, transport: localTransport() };
  const [from, to] = [defineOrderSaga(), defineOrderSaga({ version: 2 })];
  const orchestrator = createOrchestrator({ ...options, sagas: [from, to] });
  const outbox = createOutbox({ ...options, name: 'shop' });
  const eventStore = createEventStore({ ...options, name: 'ledger', topic: 'ledger' });
  const services = [
    orchestrator,
    outbox,
    eventStore,
    createParticipant({ ...options, name: 'payment' }),
    createSubscriber({ ...options, name: 'mailer' }),
  ];
  const calls = [
    () => orchestrator.getSaga('s'),
    () => orchestrator.getHistory('s'),
    () => orchestrator.waitFor('s'),
    () => orchestrator.startSaga(from, { id: 's', input: {} }),
    () => drizzle(pool).transaction((tx) => orchestrator.startSaga(from, { id: 's', input: {}, tx })),
    () => orchestrator.signal('s', { type: 'approve' }),
    () => orchestrator.cancel('s'),
    () => orchestrator.act('s', { action: 'pause', by: 'on-call', reason: 'a test' }),
    () => orchestrator.migrateSagas({ from, to }),
    () => outbox.republish({ topic: 'orders' }),
    () => eventStore.read('account-1'),
    ...services.map((service) => () => service.deadLetters.list({ limit: 1 })),
  ];
  for (const call of calls) {
    await expect(call(), String(call)).rejects.toMatchObject({
      code: 'schema_outdated',
      message: expect.stringContaining('sagabox migrate'),
    });
  }
  await Promise.allSettled(services.map((service) => service.metrics.metrics()));
  expect(await rows(`select nspname from pg_namespace where nspname like 'sagabox%'`)).toEqual([]);
});

test('once the schema is up to date, an unstarted orchestrator works, and its reads register no version', async () => {
  const { pool, rows } = await createTestDatabase();
  const options = { pool, transport: localTransport() };
  const saga = defineOrderSaga({ version: 2 });
  const api = createOrchestrator({ ...options, sagas: [saga] });
  await expect(api.getSaga('s')).rejects.toMatchObject({ code: 'schema_outdated' });
  await startService(createOrchestrator({ ...options, sagas: [defineOrderSaga()] }));
  expect(await api.getSaga('s')).toBeUndefined();
  expect(await rows('select version from sagabox_orchestrator.saga_versions')).toEqual([{ version: 1 }]);
  expect(await api.startSaga(saga, { id: 's', input: {} })).toEqual({ id: 's', created: true });
});

test('a call made while `start()` is migrating waits for the migration', async () => {
  const { pool } = await createTestDatabase();
  const orchestrator = createOrchestrator({ pool, transport: localTransport(), sagas: [defineOrderSaga()] });
  const [, saga] = await Promise.all([startService(orchestrator), orchestrator.getSaga('s')]);
  expect(saga).toBeUndefined();
});
