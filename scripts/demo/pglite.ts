import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { createTempDirectory } from '../services/index.ts';

const [SYNC, QUERY, TERMINATE, IDLE] = Buffer.from('SQXI');
const encodeMessage = (type: string, body: string): Buffer =>
  Buffer.concat([Buffer.from(type), Buffer.from([0, 0, 0, body.length + 4]), Buffer.from(body)]);
/** AuthenticationOk, BackendKeyData and ReadyForQuery. The process id is 0, so Sagabox detects a connection pooler. */
const STARTUP_RESPONSE = Buffer.concat([
  encodeMessage('R', '\0\0\0\0'),
  encodeMessage('K', '\0'.repeat(8)),
  encodeMessage('Z', 'I'),
]);
const ROLLBACK = encodeMessage('Q', 'rollback\0');

/**
 * Serves PGlite (Postgres in WebAssembly) on a Unix socket that only this user can access. PGlite has one backend, so
 * each connection locks it for a whole transaction, as in PgBouncer's transaction mode.
 */
export async function startPglite(dataDirectory: string): Promise<{ url: string; close(): Promise<void> }> {
  mkdirSync(dataDirectory, { recursive: true, mode: 0o700 });
  const unlock = acquireLockFile(`${dataDirectory}.pid`);
  const db = await PGlite.create(dataDirectory);
  let backendLock: Promise<void> = Promise.resolve();
  /** Waits for exclusive use of the backend, and returns the function that releases it. */
  const acquireBackend = (): Promise<() => void> =>
    new Promise((resolve) => {
      backendLock = backendLock.then(() => new Promise((release) => resolve(release)));
    });

  const serveConnection = async (socket: Socket): Promise<void> => {
    let release: (() => void) | undefined;
    try {
      for await (const request of readRequests(socket)) {
        release ??= await acquireBackend();
        const response = Buffer.from(await db.execProtocolRaw(request));
        socket.write(response);
        // The last byte of a response is the transaction status of ReadyForQuery.
        if (response.at(-1) !== IDLE) continue;
        release();
        release = undefined;
      }
    } finally {
      if (release) await db.execProtocolRaw(ROLLBACK).finally(release);
    }
  };

  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket);
    const closeSocket = (): boolean => sockets.delete(socket.destroy());
    serveConnection(socket).then(closeSocket, closeSocket);
  });
  const socketDirectory = createTempDirectory('pglite');
  await once(server.listen(join(socketDirectory.path, '.s.PGSQL.5432')), 'listening');
  return {
    url: `postgres://postgres@localhost:5432/postgres?sslmode=disable&host=${encodeURIComponent(socketDirectory.path)}`,
    async close(): Promise<void> {
      server.close();
      for (const socket of sockets) socket.destroy();
      await acquireBackend();
      await db.close();
      socketDirectory.remove();
      unlock();
    },
  };
}

/** Answers the startup message, then yields each sequence of messages that ends with Sync or Query. */
async function* readRequests(socket: Socket): AsyncGenerator<Buffer> {
  let input = Buffer.alloc(0);
  let offset = 0;
  let isStartupComplete = false;
  for await (const chunk of socket) {
    input = Buffer.concat([input, chunk]);
    if (!isStartupComplete) {
      if (input.length < 4 || input.length < input.readInt32BE()) continue;
      input = input.subarray(input.readInt32BE());
      isStartupComplete = true;
      socket.write(STARTUP_RESPONSE);
    }
    while (input.length >= offset + 5 && input.length > offset + input.readInt32BE(offset + 1)) {
      const type = input[offset];
      offset += 1 + input.readInt32BE(offset + 1);
      if (type === TERMINATE) return;
      if (type !== SYNC && type !== QUERY) continue;
      yield input.subarray(0, offset);
      input = input.subarray(offset);
      offset = 0;
    }
  }
}

/** Creates the PID file `file`. Two processes on one data directory would corrupt it, and PGlite does not check. */
function acquireLockFile(file: string): () => void {
  const ownerPid = existsSync(file) ? Number(readFileSync(file, 'utf8')) : 0;
  if (ownerPid > 0 && ownerPid !== process.pid && isProcessRunning(ownerPid)) {
    throw new Error(`Process ${ownerPid} is using the data directory. Stop it, or delete ${file} if it is stale.`);
  }
  if (existsSync(file)) rmSync(file);
  writeFileSync(file, `${process.pid}`, { flag: 'wx' });
  return () => rmSync(file, { force: true });
}

function isProcessRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
