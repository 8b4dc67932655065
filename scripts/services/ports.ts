import { randomInt } from 'node:crypto';
import { createServer, type Server } from 'node:net';

export const LOOPBACK = '127.0.0.1';

const FIRST_PORT = 20_000;
const BLOCK_COUNT = 600;
const BLOCK_SIZE = 20;

const unusedPorts: number[] = [];

/**
 * Returns a loopback port that stays free while its server starts or restarts. The port is below the ephemeral range,
 * so no outgoing connection uses it, and in a block that this process has claimed exclusively.
 */
export async function findFreePort(): Promise<number> {
  for (;;) {
    const port = unusedPorts.pop();
    if (port === undefined) {
      await claimBlock();
      continue;
    }
    const probe = await tryListen(port);
    if (probe) return new Promise((resolve) => probe.close(() => resolve(port)));
  }
}

/** A block belongs to the process that listens on its first port, so the claim ends when the process does. */
async function claimBlock(): Promise<void> {
  const firstPort = FIRST_PORT + BLOCK_SIZE * randomInt(BLOCK_COUNT);
  const lockServer = await tryListen(firstPort);
  if (!lockServer) return;
  lockServer.unref();
  for (let i = 1; i < BLOCK_SIZE; i++) unusedPorts.push(firstPort + i);
}

/** Resolves with undefined if `port` is in use. */
function tryListen(port: number): Promise<Server | undefined> {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy());
    server.once('error', (error: NodeJS.ErrnoException) =>
      error.code === 'EADDRINUSE' ? resolve(undefined) : reject(error),
    );
    server.listen(port, LOOPBACK, () => resolve(server));
  });
}
