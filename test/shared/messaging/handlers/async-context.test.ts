import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, test } from 'vitest';
import { assign } from 'xstate';
import { createTestDatabase } from '../../../helpers/database.ts';
import { runInTransaction, startHandler, TRANSACTIONAL_KINDS } from './harness.ts';

const tenants = new AsyncLocalStorage();
const IDS = Array.from({ length: 12 }, (_, index) => `request${index}`);

test.each([...TRANSACTIONAL_KINDS, 'handleExternal'])('%s code never runs in another async context', async (kind) => {
  const database = await createTestDatabase({ max: 4 });
  await tenants.run('opener', () => Promise.all(IDS.map(() => database.rows('select 1'))));
  const foreignStores = [];
  const checkStore = (expected) => {
    if (tenants.getStore() !== expected) foreignStores.push(tenants.getStore() ?? `lost ${expected}`);
  };
  const log = () => checkStore(undefined);
  const logger = { debug: log, info: log, warn: log, error: log, child: () => logger };
  const entry = assign(() => {
    checkStore(undefined);
    return {};
  });
  const body = async (id, { client }) => {
    checkStore(undefined);
    tenants.enterWith(`handler ${id}`);
    if (!client) return;
    await new Promise((resolve) => client.query('select 1', () => resolve(checkStore(`handler ${id}`))));
    checkStore(`handler ${id}`);
  };
  const { run } = await tenants.run('starter', () => startHandler(kind, database, body, { logger, entry }));
  const sendRequest = async (id) => [await run(id), tenants.getStore()];
  const outcomes = await Promise.all(IDS.map((id) => tenants.run(id, sendRequest, id)));
  expect(outcomes).toEqual(IDS.map((id) => ['committed', id]));
  expect(foreignStores).toEqual([]);
});

test("a machine that starts in the caller's transaction does not see the caller's store", async () => {
  const database = await createTestDatabase();
  const stores = [];
  const entry = assign(() => {
    stores.push(tenants.getStore());
    return {};
  });
  const { orchestrator, saga } = await startHandler('handle', database, () => {}, { entry });
  await tenants.run('caller', () =>
    runInTransaction(database.pool, (tx) => orchestrator.startSaga(saga, { id: 'a', input: { id: 'a' }, tx })),
  );
  expect(new Set(stores)).toEqual(new Set([undefined]));
});
