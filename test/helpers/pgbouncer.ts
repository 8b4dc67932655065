import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { findFreePort, LOOPBACK, Program } from '../../scripts/services/index.ts';
import { findProgram } from './optional-programs.ts';
import { createTestDirectory } from './services.ts';

const NOBODY = { uid: 65_534, gid: 65_534 };

/** Starts PgBouncer in transaction mode for the current test. Returns `url` with PgBouncer's address. */
export async function startTestPgBouncer(url, { poolSize = 4 } = {}) {
  const { hostname, port: serverPort, username, password } = new URL(url);
  const port = await findFreePort();
  const directory = createTestDirectory();
  const configFile = join(directory, 'pgbouncer.ini');
  const credentials = `user=${decodeURIComponent(username)}${password && ` password='${decodeURIComponent(password)}'`}`;
  writeFileSync(
    configFile,
    `[databases]
* = host=${hostname} port=${serverPort || 5432} ${credentials}
[pgbouncer]
listen_addr = ${LOOPBACK}
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = ${poolSize}
max_client_conn = 500
; Rotates clients across server connections, which exposes any dependence on session state.
server_round_robin = 1
`,
  );
  chmodSync(directory, 0o755);
  // PgBouncer refuses to run as root.
  const user = process.getuid() === 0 ? NOBODY : {};
  const program = new Program(findProgram('pgbouncer'), [configFile], { ...user, cwd: '/' });
  onTestFinished(async () => void (await program.kill()));
  await program.waitFor(/process up/);
  return Object.assign(new URL(url), { host: `${LOOPBACK}:${port}` }).href;
}
