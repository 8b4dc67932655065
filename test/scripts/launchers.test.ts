import { chmodSync, existsSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import pg from 'pg';
import { expect, test } from 'vitest';
import { runProgram } from '../../scripts/services/index.ts';
import { createTestDirectory, launchTestScript, ROOT, startTestPostgres, startTestProxy } from '../helpers/services.ts';

async function queryRows(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

const isListening = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => resolve(Boolean(socket.destroy())));
    socket.on('error', () => resolve(false));
  });

test('a cluster in a private directory requires its password, and keeps its data after a crash', async () => {
  const parentDirectory = createTestDirectory();
  chmodSync(parentDirectory, 0o700);
  const postgres = await startTestPostgres({
    dir: join(parentDirectory, 'a b', 'data'),
    password: 'p@ss',
    settings: { fsync: 'off' },
  });
  await queryRows(postgres.url, 'create table kept as select 7 as n');
  await postgres.stop('immediate');
  await postgres.start();
  expect(await queryRows(postgres.url, 'table kept')).toEqual([{ n: 7 }]);
  await expect(queryRows(postgres.url.replace('p%40ss', 'other'), 'select')).rejects.toThrow(/password authentication/);
});

test('a server and a temporary directory are removed when their parent process is killed', async () => {
  const script = join(createTestDirectory(), 'parent.mts');
  writeFileSync(
    script,
    `import { startPostgres, createTempDirectory } from ${JSON.stringify(join(ROOT, 'scripts/services/index.ts'))};
     console.log('up', (await startPostgres()).port, createTempDirectory('orphan').path);`,
  );
  const parent = launchTestScript(script);
  const [, port, directory] = await parent.waitFor(/up (\d+) (.+)\n/);
  expect([await isListening(Number(port)), existsSync(directory)]).toEqual([true, true]);
  await parent.kill();
  await expect.poll(async () => [await isListening(Number(port)), existsSync(directory)]).toEqual([false, false]);
});

test('a missing program is reported with its install hint', async () => {
  await expect(runProgram('no-such-program', [], { install: 'Maven' })).rejects.toThrow(/not found. Install Maven/);
});

test('the proxy buffers replies while frozen, and drops connections on request', async () => {
  const { url, port } = await startTestPostgres();
  const proxy = await startTestProxy(port);
  const client = new pg.Client(proxy.rewriteUrl(url)).on('error', () => {});
  await client.connect();
  proxy.freeze('replies');
  let hasResponse = false;
  const created = client.query('create table seen ()').then(() => {
    hasResponse = true;
  });
  await expect.poll(() => queryRows(url, "select to_regclass('seen')::text as t")).toEqual([{ t: 'seen' }]);
  expect(hasResponse).toBe(false);
  proxy.thaw();
  await created;
  proxy.dropConnections();
  await expect(client.query('select')).rejects.toThrow();
});
