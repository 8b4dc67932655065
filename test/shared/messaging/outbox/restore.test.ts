import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { runProgram, startPostgres } from '../../../../scripts/services/index.ts';
import { createUniqueName } from '../../../helpers/database.ts';
import { createTestDirectory } from '../../../helpers/services.ts';
import {
  beginTransaction,
  countRows,
  createEvent,
  getFirstDeliveries,
  range,
  SCHEMA,
  startReplica,
  startWriter,
} from './harness.ts';

const settings = { fsync: 'off', autovacuum: 'off', max_prepared_transactions: 2 };
const clusters = {};

beforeAll(async () => {
  [clusters.lowXid, clusters.highXid] = await Promise.all([startPostgres({ settings }), startPostgres({ settings })]);
  await runSql(
    clusters.highXid,
    'do $$ begin for i in 1..20000 loop perform pg_current_xact_id(); commit; end loop; end $$',
  );
});
afterAll(() => Promise.all(Object.values(clusters).map((cluster) => cluster.close())));

// `bindir` may contain symbolic links to the server programs only, so the link to initdb is resolved.
const runClientProgram = ({ bindir }, name, args) =>
  runProgram(join(dirname(realpathSync(join(bindir, 'initdb'))), name), args);
const runSql = (cluster, sql) => runClientProgram(cluster, 'psql', [cluster.url, '-c', sql]);

async function createClusterDatabase(cluster, options = {}) {
  const name = createUniqueName('outbox');
  await runSql(cluster, `create database ${name}`);
  const url = Object.assign(new URL(cluster.url), { pathname: name }).href;
  const pool = new pg.Pool({ connectionString: url, ...options }).on('error', () => {});
  onTestFinished(() => pool.end());
  return { url, pool };
}

test.each([
  ['higher', 'lowXid', 'highXid', true],
  ['lower', 'highXid', 'lowXid', true],
  ['lower, and the sequence is not restored,', 'highXid', 'lowXid', false],
])('a dump restored where transaction ids are %s loses nothing', async (_, from, to, withSequence) => {
  const [source, target] = [await createClusterDatabase(clusters[from]), await createClusterDatabase(clusters[to])];
  const sourceReplica = await startReplica(source.pool);
  const lateClient = await beginTransaction(source.pool);
  await sourceReplica.outbox.publish(lateClient, createEvent('late', 0));
  await sourceReplica.publish(range(3).map((n) => createEvent('a', n)));
  await expect.poll(sourceReplica.mailer.getNumbers).toEqual([0, 1, 2]);
  await sourceReplica.outbox.stop();
  await lateClient.query('commit');
  await sourceReplica.publish(createEvent('a', 3));

  const dumpFile = join(createTestDirectory(), 'dump');
  await runClientProgram(clusters[from], 'pg_dump', ['-Fc', '-f', dumpFile, source.url]);
  await runClientProgram(clusters[to], 'pg_restore', ['--exit-on-error', '-d', target.url, dumpFile]);
  if (!withSequence) await target.pool.query(`alter sequence ${SCHEMA}.outbox_seq restart`);
  await (await startWriter(target.pool)).publish(createEvent('b', 0));

  const targetReplica = await startReplica(target.pool, { retentionMs: 0 });
  await targetReplica.publish(createEvent('b', 1));
  await expect.poll(() => getFirstDeliveries(targetReplica.mailer.messages)).toEqual({ late: [0], a: [3], b: [0, 1] });
  await expect.poll(() => countRows(target.pool)).toBe(0);
});

test('a running relay returns to its saved cursor when a crash loses commits that it had read', async () => {
  const { pool } = await createClusterDatabase(clusters.lowXid, { options: '-c synchronous_commit=off' });
  const { mailer, publish } = await startReplica(pool);
  await pool.query('checkpoint');
  const [{ pid }] = (await pool.query(`select pid from pg_stat_activity where backend_type = 'walwriter'`)).rows;
  process.kill(pid, 'SIGSTOP');
  try {
    await publish(range(100).map((n) => createEvent('lost', n)));
    await expect.poll(() => mailer.messages.length, { interval: 5 }).toBe(100);
  } finally {
    // The server recovers from the WAL on disk, but its postmaster start time does not change.
    process.kill(pid, 'SIGKILL');
  }
  await expect.poll(() => countRows(pool).catch(() => Number.NaN)).toBe(0);

  await publish(range(3).map((n) => createEvent('kept', n)));
  await expect.poll(() => getFirstDeliveries(mailer.messages).kept).toEqual([0, 1, 2]);
});

test('a transaction prepared before a restart is waited for, and its message delivered', async () => {
  const { pool } = await createClusterDatabase(clusters.highXid);
  const { outbox, mailer, publish } = await startReplica(pool);
  const lateClient = (await beginTransaction(pool)).on('error', () => {});
  await outbox.publish(lateClient, createEvent('prepared', 0));
  await lateClient.query(`prepare transaction 'late'`);
  await publish(createEvent('a', 1));
  await expect.poll(mailer.getNumbers).toEqual([1]);
  await outbox.stop();
  await clusters.highXid.stop('immediate');
  await clusters.highXid.start();
  await outbox.start();
  await expect.poll(() => outbox.service.getReadinessErrors().join()).toMatch(/A prepared transaction from before/);
  await pool.query(`commit prepared 'late'`);
  await expect.poll(mailer.getNumbers).toEqual([1, 0]);
  await expect.poll(() => outbox.service.getReadinessErrors()).toEqual([]);
});
