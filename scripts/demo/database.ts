import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { findPostgres, startPostgres } from '../services/index.ts';

export interface PrivateDatabase {
  url: string;
  description: string;
  close(): Promise<void>;
}

/** Starts a database in `dataDir`: PostgreSQL if installed, else PGlite. Existing data determines the engine. */
export async function startPrivateDatabase(dataDirectory: string): Promise<PrivateDatabase> {
  const postgresDirectory = resolve(dataDirectory, 'postgres');
  const pgliteDirectory = resolve(dataDirectory, 'pglite');
  const passwordFile = resolve(dataDirectory, 'password');
  mkdirSync(dataDirectory, { recursive: true, mode: 0o700 });
  if (existsSync(pgliteDirectory) || !(findPostgres() || existsSync(postgresDirectory))) {
    const { startPglite } = await import('./pglite.ts');
    return { ...(await startPglite(pgliteDirectory)), description: `PGlite, in ${join(dataDirectory, 'pglite')}` };
  }
  if (!existsSync(passwordFile)) writeFileSync(passwordFile, randomBytes(18).toString('hex'), { mode: 0o600 });
  const { url, close } = await startPostgres({
    dir: postgresDirectory,
    password: readFileSync(passwordFile, 'utf8').trim(),
    settings: { max_connections: 200 },
  }).catch((error: Error) => {
    if (!error.message.includes('postmaster.pid')) throw error;
    throw new Error(`Another shop is using ${dataDirectory}. Stop it, or set SHOP_DATA_DIR to another directory.`);
  });
  return { url, close, description: `a private PostgreSQL cluster, in ${join(dataDirectory, 'postgres')}` };
}
