import { drizzle } from 'drizzle-orm/node-postgres';
import { localTransport, VersionConflict } from 'sagabox';
import { expect, test } from 'vitest';
import { createTestDatabase, startService } from '../../helpers/database.ts';
import { beginTransaction, createRecordingConsumer, range } from '../messaging/outbox/harness.ts';
import { append, createDeposit, createLedger, runInTransaction, totalReducer } from './bank.ts';

async function createFixture(poolOptions = {}) {
  const database = await createTestDatabase(poolOptions);
  const transport = localTransport();
  const consumer = await startService(createRecordingConsumer(transport, { topics: ['accounts'] }));
  const ledger = await startService(createLedger(database.pool, transport));
  return { ...database, ledger, consumer, append: (...args) => append(database.pool, ledger, ...args) };
}

test('events are stored and published by one commit, and a rollback leaves neither', async () => {
  const { pool, ledger, consumer } = await createFixture({ max: 1 });
  const orm = drizzle(pool);
  const rolledBack = orm.transaction(async (tx) => {
    await ledger.append(tx, 'a', [createDeposit(9)], { expectedVersion: 0 });
    expect(await ledger.load('a', { ...totalReducer, snapshotEvery: 1 }, { tx })).toEqual({ state: 9, version: 1 });
    tx.rollback();
  });
  await expect(rolledBack).rejects.toThrow('Rollback');
  const unusualEvent = { type: 'Noted', data: { cents: 2, text: 'é\u0000"\ud800' }, dataVersion: 3 };
  await orm.transaction((tx) => ledger.append(tx, 'a', [createDeposit(1), unusualEvent], { expectedVersion: 0 }));
  const events = await ledger.read('a');
  expect(events).toMatchObject([
    { version: 1, ...createDeposit(1) },
    { version: 2, ...unusualEvent },
  ]);
  expect(await ledger.load('a', totalReducer)).toEqual({ state: 3, version: 2 });
  await expect.poll(() => consumer.messages.map(({ id, key }) => [id, key])).toEqual(events.map(({ id }) => [id, 'a']));
  expect(await ledger.read('unknown')).toEqual([]);
});

test('one of several concurrent appends succeeds, and the others get the actual version and keep their transaction', async () => {
  const { pool, ledger } = await createFixture();
  for (const expectedVersion of [0, 1]) {
    const outcomes = await Promise.all(
      range(6).map(() =>
        runInTransaction(pool, async (tx) => {
          const outcome = await ledger.append(tx, 'a', createDeposit(1), { expectedVersion }).catch((error) => error);
          await tx.query('select 1');
          return outcome;
        }),
      ),
    );
    const conflicts = outcomes.filter((outcome) => outcome instanceof VersionConflict);
    const conflict = { code: 'version_conflict', stream: 'a', expectedVersion, actualVersion: expectedVersion + 1 };
    expect(conflicts).toMatchObject(range(5).map(() => conflict));
  }
  expect(await ledger.read('a')).toHaveLength(2);
});

test('an append repeated with its idempotency key writes nothing', async () => {
  const { ledger, append } = await createFixture();
  const appendWithKey = () =>
    append('a', [createDeposit(1), createDeposit(2)], { expectedVersion: 0, idempotencyKey: 'request-1' });
  expect(await appendWithKey()).toEqual({ version: 2, repeated: false });
  await append('a', createDeposit(3));
  expect(await appendWithKey()).toEqual({ version: 2, repeated: true });
  expect(await ledger.read('a')).toHaveLength(3);
});

test('invalid input is rejected with the name of the field, and nothing is written', async () => {
  const { pool, ledger, append } = await createFixture();
  await expect(append('a', createDeposit(1), {})).rejects.toThrow(/expectedVersion/);
  await expect(append('', createDeposit(1))).rejects.toThrow(/The stream/);
  await expect(append('a', [createDeposit(1), createDeposit(new Date())])).rejects.toMatchObject({
    code: 'invalid_value',
  });
  await expect(append('a', createDeposit(1), { expectedVersion: 4 })).rejects.toMatchObject({ actualVersion: 0 });
  await expect(ledger.append(pool, 'a', [], { expectedVersion: 0 })).rejects.toThrow(/A pool/);
  expect(await ledger.read('a')).toEqual([]);
});

test('a long stream is read completely in pages, and the iteration ends although the stream grows', async () => {
  const { ledger, append } = await createFixture();
  const largeEvent = { type: 'Noted', data: 'x'.repeat(800_000) };
  await append('a', [
    ...range(4500).map(createDeposit),
    largeEvent,
    largeEvent,
    largeEvent,
    largeEvent,
    createDeposit(0),
  ]);
  const versions = [];
  for await (const { version } of ledger.iterate('a')) {
    if (versions.push(version) === 1) await append('a', createDeposit(1));
  }
  expect(versions).toEqual(range(4505).map((n) => n + 1));
  expect((await ledger.read('a', { after: 10, limit: 2500 })).map(({ version }) => version)).toEqual(
    versions.slice(10, 2510),
  );
});

test('a snapshot skips old events, is ignored when its reducer changes, and never changes the result', async () => {
  const { pool, ledger, append } = await createFixture();
  await append(
    'a',
    range(150).map(() => createDeposit(1)),
  );
  let applyCount = 0;
  const countingReducer = { ...totalReducer, apply: (sum) => sum + Math.sign(++applyCount) };
  await ledger.load('a', countingReducer);
  await append('a', createDeposit(1));
  expect(await ledger.load('a', countingReducer)).toEqual({ state: 151, version: 151 });
  expect(applyCount).toBe(151);

  const doublingReducer = { ...totalReducer, apply: (sum) => sum + 2 };
  const openClient = await beginTransaction(pool);
  expect((await ledger.load('a', doublingReducer, { tx: openClient })).state).toBe(302);
  // The open transaction holds the snapshot's row.
  expect((await ledger.load('a', doublingReducer)).state).toBe(302);
  const readOnly = await beginTransaction(pool);
  await readOnly.query('set transaction read only');
  expect((await ledger.load('a', totalReducer, { tx: readOnly })).state).toBe(151);

  const setReducer = {
    name: 'set',
    version: 1,
    initial: () => new Set(),
    apply: (seen, { version }) => seen.add(version),
  };
  await ledger.load('a', setReducer);
  expect((await ledger.load('a', setReducer)).state.size).toBe(151);
});
