// Runs one system on the workload, in a new process and a new database, and checks the rows that it leaves.
import { randomBytes } from 'node:crypto';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import pg from 'pg';
import { type Postgres, runProgram, startPostgres } from '../../scripts/services/index.ts';
import { median, sum } from '../measurement.ts';
import type { RunPlan, RunReport } from './worker.ts';
import { assertExactlyOnce, assertHotRowCount, createTables } from './workload.ts';

const resolvePath = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));
const ENTRIES = {
  sagabox: './sagabox.ts',
  dbos: '../peers/dbos.ts',
  dbosDatasource: '../peers/dbos-datasource.ts',
  restate: '../peers/restate.ts',
} as const;
export type SystemName = keyof typeof ENTRIES;

const DEFAULT_PLAN = { warmUpSeconds: 15, windows: 1, seconds: 8, latencySeconds: 0, idleSeconds: 0 } as const;

/** Starts Postgres with its defaults, including fsync. Only `max_connections` is raised, for four replicas. */
export function startBenchPostgres(settings: Record<string, number> = {}): Promise<Postgres> {
  return startPostgres({ settings: { max_connections: 400, ...settings } });
}

export async function queryNumber(pool: pg.Pool, expression: string): Promise<number> {
  return Number((await pool.query(`select ${expression} as value`)).rows[0].value);
}

export const readWalPosition = (pool: pg.Pool): Promise<number> => queryNumber(pool, "pg_current_wal_lsn() - '0/0'");

/** Returns the size of Sagabox's tables that match `condition`, with their indexes and dead row versions. */
export const readTableBytes = (pool: pg.Pool, condition = 'true'): Promise<number> =>
  queryNumber(
    pool,
    `(select sum(pg_total_relation_size(oid)) from pg_class
      where relkind = 'r' and relnamespace::regnamespace::text like 'sagabox%' and ${condition})`,
  );

const bundlesByEntry = new Map<string, Promise<string>>();

/** Bundles `entry` to JavaScript, so that no system spends time or memory on loading TypeScript. */
export function bundleEntry(entry: string): Promise<string> {
  // Each entry is bundled once. Otherwise one run could load the file while another writes it.
  const file = bundlesByEntry.get(entry) ?? buildBundle(entry);
  bundlesByEntry.set(entry, file);
  return file;
}

async function buildBundle(entry: string): Promise<string> {
  const outfile = entry.replace(/([^/]+)\.ts$/, 'dist/$1.js');
  await build({
    entryPoints: [entry],
    outdir: dirname(outfile),
    bundle: true,
    // Without splitting, dynamically imported modules would be loaded at start-up.
    splitting: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    // Optional packages are loaded with `require`, which an ES module lacks.
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
    tsconfig: resolvePath('../../tsconfig.json'),
  });
  return outfile;
}

export interface BenchDatabase {
  url: string;
  pool: pg.Pool;
}

export async function withDatabase<T>(
  serverUrl: string,
  callback: (database: BenchDatabase) => Promise<T>,
): Promise<T> {
  const name = `bench_${randomBytes(4).toString('hex')}`;
  const admin = new pg.Pool({ connectionString: serverUrl, max: 1 });
  await admin.query(`create database ${name}`);
  const url = Object.assign(new URL(serverUrl), { pathname: `/${name}` }).href;
  const pool = new pg.Pool({ connectionString: url }).on('error', () => {});
  try {
    return await callback({ url, pool });
  } finally {
    await pool.end();
    await admin.query(`drop database ${name} with (force)`);
    await admin.end();
  }
}

/** Runs `file` with `argument` as JSON, and parses the last line of its output as JSON. */
export async function runWorkerProcess<T>(file: string, argument: unknown): Promise<T> {
  const output = await runProgram(process.execPath, [file, JSON.stringify(argument)]);
  return JSON.parse(output.trim().split('\n').at(-1) ?? '');
}

/** Runs the workload on an existing database, and returns one report per replica. */
export async function runOnDatabase(
  { url, pool }: BenchDatabase,
  system: SystemName,
  plan: Partial<RunPlan>,
  replicas = 1,
): Promise<RunReport[]> {
  const file = await bundleEntry(resolvePath(ENTRIES[system]));
  await createTables(pool, system === 'restate' || system === 'dbos');
  await pool.query('checkpoint');
  const reports = await Promise.all(
    Array.from({ length: replicas }, (_, i) =>
      runWorkerProcess<RunReport>(file, { ...DEFAULT_PLAN, url, ...plan, prefix: `${plan.prefix ?? 'order'}${i}` }),
    ),
  );
  const orderCount = sum(reports.map(({ orders }) => orders));
  const declinedCount = sum(reports.map(({ declined }) => declined));
  await assertExactlyOnce(pool, orderCount, declinedCount);
  if (plan.updatesHotRow) await assertHotRowCount(pool, orderCount + declinedCount);
  return reports;
}

/** A run's report, with its bytes per saga. */
export interface StorageReport extends RunReport {
  walBytes: number;
  /** In Sagabox's tables other than outboxes, which have a shorter retention. */
  keptBytes: number;
}

export function runOnNewDatabase(
  serverUrl: string,
  system: SystemName,
  plan: Partial<RunPlan>,
): Promise<StorageReport> {
  return withDatabase(serverUrl, async (database) => {
    const initialWalPosition = await readWalPosition(database.pool);
    const report = (await runOnDatabase(database, system, plan))[0] as RunReport;
    const walBytes = (await readWalPosition(database.pool)) - initialWalPosition;
    const keptBytes = await readTableBytes(database.pool, "relname not like 'outbox%'");
    return { ...report, walBytes: walBytes / report.orders, keptBytes: keptBytes / report.orders };
  });
}

export const getSagaRate = ({ windows }: RunReport): number =>
  median(windows.map(({ sagasPerSecond }) => sagasPerSecond));
