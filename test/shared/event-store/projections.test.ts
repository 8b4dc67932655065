import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { runProgram } from '../../../scripts/services/index.ts';
import { createTestDatabase, startService } from '../../helpers/database.ts';
import { createLatch } from '../../helpers/latch.ts';
import { createTestDirectory, launchTestScript, startTestPostgres } from '../../helpers/services.ts';
import { beginTransaction, range } from '../messaging/outbox/harness.ts';
import { createKafkaHarness } from '../messaging/transport/kafka/harness.ts';
import {
  append,
  balances,
  createDeposit,
  createLedger,
  EXPECTED_BALANCES_SQL,
  PROJECTED_BALANCES_SQL,
} from './bank.ts';

async function startLedger(pool, ...definitions) {
  const ledger = createLedger(pool);
  const projections = definitions.map((definition) => ledger.project(definition));
  await startService(ledger);
  return { ledger, projections, append: (...args) => append(pool, ledger, ...args) };
}

async function waitForBalances(pool) {
  const expected = (await pool.query(EXPECTED_BALANCES_SQL)).rows;
  await expect.poll(async () => (await pool.query(PROJECTED_BALANCES_SQL)).rows).toEqual(expected);
  return expected;
}

const createDeposits = (count) => range(count).map(() => createDeposit(1));

test('replicas killed under load leave every event stored, projected and published, in order', async (context) => {
  const { url, pool, rows } = await createTestDatabase();
  const { topicPrefix, startConsumer } = createKafkaHarness(context);
  const launchReplica = () =>
    launchTestScript(new URL('ledger-process.ts', import.meta.url), { args: [url, topicPrefix, '400'] });
  const replicas = [launchReplica(), launchReplica()];
  for (const [index, eventCount] of [100, 500].entries()) {
    await replicas[index].waitFor(/started/);
    await expect.poll(async () => (await rows('select from sagabox_ledger.events')).length).toBeGreaterThan(eventCount);
    expect(await replicas[index].kill()).toBe('SIGKILL');
    replicas[index] = launchReplica();
  }
  await Promise.all(replicas.map((replica) => replica.waitFor(/finished/)));
  expect(await waitForBalances(pool)).toEqual(
    [...'abcd'].map((account) => ({ account, cents: 80_200, events: 400, version: 400 })),
  );
  const { received } = await startConsumer({ topics: ['accounts'] });
  const getFirstAmounts = (account) => [
    ...new Set(received.filter(({ key }) => key === account).map(({ payload }) => JSON.parse(payload).cents)),
  ];
  await expect.poll(() => [...'abcd'].map(getFirstAmounts)).toEqual(range(4).map(() => range(400).map((n) => n + 1)));
}, 180_000);

test.each(['apply', 'applyBatch', 'hang'])(
  'an event that fails (%s) stops only its own projection, and the status reports it',
  async (failureMode) => {
    const { pool, rows } = await createTestDatabase();
    let isBroken = true;
    const apply = async ({ version }, { client }) => {
      await client.query('insert into seen values ($1)', [version]);
      if (isBroken && version === 38)
        await (failureMode === 'hang' ? new Promise(() => {}) : Promise.reject(new Error('No rate')));
    };
    const applyBatch = async (events, context) => {
      for (const event of events) await apply(event, context);
    };
    const handlers =
      failureMode === 'applyBatch' ? { applyBatch } : { apply, ...(failureMode === 'hang' && { timeoutMs: 700 }) };
    const { ledger, projections, append } = await startLedger(pool, balances, {
      name: 'seen',
      tables: 'create table seen (n int)',
      ...handlers,
    });
    await append('a', createDeposits(100));
    await expect
      .poll(() => projections[1].status())
      .toMatchObject({ applied: 37, lag: 63, error: expect.stringContaining('version 38 of stream "a"') });
    await waitForBalances(pool);
    expect(await ledger.metrics.metrics()).toMatch(
      /sagabox_projection_failed\{projection="seen",build="serving".*\} 1/,
    );
    expect(ledger.service.getReadinessErrors()).toEqual([]);
    isBroken = false;
    await expect
      .poll(() => projections[1].status())
      .toMatchObject({ applied: 100, lag: 0, lagMs: 0, error: undefined });
    expect((await rows('select n from seen order by n')).map(({ n }) => n)).toEqual(range(100).map((n) => n + 1));
  },
);

test('the old build serves and stays current until a rebuild replaces it', async () => {
  const { pool, rows } = await createTestDatabase();
  const latch = createLatch();
  let isRebuilding = false;
  const apply = async (event, context) => {
    if (isRebuilding && event.stream === 'a' && event.version === 700) await latch.opened;
    await balances.apply(event, context);
  };
  const { projections, append } = await startLedger(pool, { ...balances, apply });
  onTestFinished(() => latch.open());
  await append('a', createDeposits(1000));
  await waitForBalances(pool);
  await rows('create view rich as select account from balances where cents > 500');
  const listBuildSchemas = () => rows("select nspname from pg_namespace where nspname like '%balances%'");
  const before = await listBuildSchemas();

  isRebuilding = true;
  const progress = [];
  const rebuilt = projections[0].rebuild({ onProgress: (step) => progress.push(step) });
  await expect.poll(() => progress.at(-1)).toEqual({ done: 500, total: 1000 });
  await append('b', createDeposits(3));
  await waitForBalances(pool);
  latch.open();
  await rebuilt;
  expect(progress.at(-1)).toEqual({ done: 1003, total: 1003 });
  await append('b', createDeposits(3));
  await waitForBalances(pool);
  expect(await rows('select * from rich')).toEqual([{ account: 'a' }]);
  expect(await listBuildSchemas()).toHaveLength(1);
  expect(await listBuildSchemas()).not.toEqual(before);
  await expect(rows('delete from balances')).rejects.toThrow(/cannot delete from view/);
});

test('a rebuild waits for a long-running reader to finish, and does not fail', async () => {
  const { pool, rows } = await createTestDatabase();
  const { append, projections } = await startLedger(pool, balances);
  await append('a', createDeposits(3));
  await waitForBalances(pool);
  const reader = await beginTransaction(pool);
  await reader.query('select * from balances');
  const rebuilt = projections[0].rebuild();
  const lockWaitStarts = new Set();
  const lockWaitsSql =
    "select query_start::text from pg_stat_activity where datname = current_database() and wait_event = 'relation'";
  await expect
    .poll(async () => {
      for (const { query_start } of await rows(lockWaitsSql)) lockWaitStarts.add(query_start);
      return lockWaitStarts.size;
    })
    .toBeGreaterThan(1);
  await reader.query('commit');
  await rebuilt;
  expect(await rows('select account from balances')).toEqual([{ account: 'a' }]);
});

test('a new version is rebuilt automatically, with other columns, on a pool of one', async () => {
  const { pool, rows } = await createTestDatabase({ max: 1 });
  const old = await startLedger(pool, balances);
  await old.append('a', createDeposits(3));
  await waitForBalances(pool);
  await startLedger(pool, {
    name: 'balances',
    version: 2,
    tables: 'create table balances (step int)',
    apply: ({ version }, { client }) => client.query('insert into balances values ($1)', [version]),
  });
  await expect.poll(() => old.projections[0].status()).toMatchObject({ version: 2, rebuild: undefined });
  await old.append('a', createDeposits(1));
  await expect.poll(() => rows('select * from balances order by 1')).toEqual([1, 2, 3, 4].map((step) => ({ step })));
});

test('a projection cannot use the view name of another projection, or a table outside its schema', async () => {
  const { pool, rows } = await createTestDatabase();
  await startLedger(pool, balances);
  await expect(startLedger(pool, { ...balances, name: 'other' })).rejects.toThrow(
    /public.balances, which is already in use/,
  );
  await expect(
    startLedger(pool, { ...balances, name: 'unscoped', tables: 'create table public.context ()' }),
  ).rejects.toThrow(/no table/);
  expect(await rows('select name from sagabox_ledger.projections')).toEqual([{ name: 'balances' }]);
});

test('a dump restored into another cluster, even without its sequence, applies each event once', async () => {
  const [source, cluster] = await Promise.all([
    createTestDatabase(),
    startTestPostgres({ settings: { fsync: 'off' } }),
  ]);
  const before = await startLedger(source.pool, balances);
  const lateClient = await beginTransaction(source.pool);
  await before.ledger.append(lateClient, 'late', createDeposits(2), { expectedVersion: 0 });
  await before.append('a', createDeposits(5));
  await waitForBalances(source.pool);
  await before.ledger.stop();
  await lateClient.query('commit');
  await before.append('a', createDeposits(5));

  const runClientProgram = (name, args) =>
    runProgram(join(dirname(realpathSync(join(cluster.bindir, 'initdb'))), name), args);
  const dump = join(createTestDirectory(), 'dump.sql');
  await runClientProgram('pg_dump', ['--no-owner', '-f', dump, source.url]);
  await runClientProgram('psql', ['-v', 'ON_ERROR_STOP=1', '-f', dump, cluster.url]);
  const pool = new pg.Pool({ connectionString: cluster.url });
  onTestFinished(() => pool.end());
  await pool.query('alter sequence sagabox_ledger.events_seq restart');
  await (await startLedger(pool, balances)).append('a', createDeposits(1));
  expect((await waitForBalances(pool)).map(({ events }) => events)).toEqual([11, 2]);
});
