import { sql } from 'drizzle-orm';
import { drizzle, type NodePgDatabase } from 'drizzle-orm/node-postgres';
import { pgSchema } from 'drizzle-orm/pg-core';
import pg from 'pg';

/** Holds the shop's own tables. Sagabox keeps its tables apart, in one schema for each service. */
export const shop = pgSchema('shop');

export type Transaction = Parameters<Parameters<NodePgDatabase['transaction']>[0]>[0];

export function openPool(connectionString: string): pg.Pool {
  const pool = new pg.Pool({ connectionString, connectionTimeoutMillis: 10_000, query_timeout: 10_000 });
  // A lost connection rejects its query. Without these listeners, its `error` event would also crash the process.
  return pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
}

/**
 * Replaces Drizzle's `transaction` on a pool, which leaks its client if `BEGIN` fails and reuses an unresponsive one.
 */
export async function runInTransaction<T>(pool: pg.Pool, callback: (tx: Transaction) => Promise<T>): Promise<T> {
  const client = await pool.connect();
  let failed = true;
  try {
    const result = await drizzle(client).transaction(callback);
    failed = false;
    return result;
  } finally {
    client.release(failed);
  }
}

/** Runs `work` in one transaction, on a connection of its own. */
export async function withDatabase<T>(url: string, callback: (tx: Transaction) => Promise<T>): Promise<T> {
  const pool = openPool(url);
  return runInTransaction(pool, callback).finally(() => pool.end());
}

/** A substitute for migrations: runs `script` unless `firstTable` exists. An advisory lock serializes replicas. */
export function createTablesOnce(url: string, firstTable: string, script: string): Promise<void> {
  return withDatabase(url, async (tx) => {
    await tx.execute(sql`select pg_advisory_xact_lock(hashtext('shop tables'))`);
    const { rows } = await tx.execute(sql`select to_regclass(${firstTable}) as found`);
    if (!rows[0]?.found) await tx.execute(sql.raw(`create schema if not exists shop; ${script}`));
  });
}
