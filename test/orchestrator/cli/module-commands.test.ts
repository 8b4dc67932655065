import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { debeziumConnector } from 'sagabox';
import { toMermaid } from 'sagabox/testing';
import { expect, test } from 'vitest';
import { createTestDatabase, startService } from '../../helpers/database.ts';
import { createTestDirectory } from '../../helpers/services.ts';
import { setUpCompiledCli } from './compiled-cli.ts';
import { order } from './sagas.ts';
import { createServices } from './services.ts';

const runCli = setUpCompiledCli();
const SAGAS_MODULE = 'test/orchestrator/cli/sagas.ts';
const SERVICES_MODULE = 'test/orchestrator/cli/services.ts';

test("check uses a TypeScript module's samples, and fails for a saga with a finding", async () => {
  const { code, stdout } = await runCli(['check', SAGAS_MODULE]);
  expect(stdout).toMatch(/^FAIL {2}approval v1.*\n +unbounded_wait: .*^ok {4}order v1/ms);
  expect(code).toBe(1);
});

test('check takes samples from outside the module', async () => {
  const stdin = JSON.stringify({ input: { customer: 'c' }, outputs: { reserve: [{}], charge: [{ receipt: 7 }] } });
  const { code, stderr } = await runCli(['check', SAGAS_MODULE, '--saga', 'order', '--samples', '-'], { stdin });
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('receipt') });
});

test('diagram prints Mermaid, or writes SVG', async () => {
  const file = join(createTestDirectory(), 'order.svg');
  const diagramArguments = ['diagram', SAGAS_MODULE, '--saga', 'order'];
  const [{ stdout }] = await Promise.all([runCli(diagramArguments), runCli([...diagramArguments, '-o', file])]);
  expect(stdout.trim()).toBe(toMermaid(order).trim());
  expect(readFileSync(file, 'utf8')).toMatch(/^<svg.*charging/s);
});

test('a module that is missing, throws or exports no saga is reported, and its timers do not delay the exit', async () => {
  const directory = createTestDirectory();
  writeFileSync(join(directory, 'throws.mjs'), 'throw new Error("No config")');
  writeFileSync(join(directory, 'empty.cjs'), 'setInterval(() => {}, 1000); module.exports = { a: null }');
  const messages = { 'none.js': 'There is no file', 'throws.mjs': 'No config', 'empty.cjs': 'No saga is exported' };
  for (const [name, message] of Object.entries(messages)) {
    expect(await runCli(['check', join(directory, name)])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  }
});

test('migrate prepares a database for services with migrate: false', async () => {
  const { url } = await createTestDatabase();
  const runMigrate = (...flags) => runCli(['migrate', SERVICES_MODULE, '--database-url', url, ...flags]);
  expect(await runMigrate('--check')).toMatchObject({ code: 1, stdout: expect.stringContaining('is behind') });
  expect(await runMigrate()).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('"sagabox_payment" was migrated'),
  });
  for (const service of createServices(url)) await startService(service);
  expect(await runMigrate('--sql')).toMatchObject({ code: 0, stdout: '' });
});

test.for(['--sql', '--from-empty'])(
  'the SQL of migrate %s prepares the database when it is executed separately',
  async (flag) => {
    const { url, pool, rows } = await createTestDatabase();
    const { stdout } = await runCli(['migrate', SERVICES_MODULE, flag], { env: { DATABASE_URL: url } });
    expect(await rows("select from pg_namespace where nspname like 'sagabox%'")).toEqual([]);
    await pool.query(stdout);
    for (const service of createServices(url)) await startService(service);
  },
);

test('debezium prints the connector, without the password', async () => {
  const databaseUrl = 'postgres://cdc:hunter2@db/billing';
  const { stdout } = await runCli(['debezium', 'billing', '--database-url', databaseUrl, '--topic-prefix', 'prod.']);
  expect(JSON.parse(stdout)).toEqual(debeziumConnector({ name: 'billing', databaseUrl, topicPrefix: 'prod.' }));
  expect(stdout).not.toContain('hunter2');
});

test('the manual has every command, and listing them loads no package but commander', async () => {
  const { stdout, stderr } = await runCli(['--help'], { env: { NODE_DEBUG: 'esm' } });
  const commands = stdout.match(/(?<=^ {2})[a-z][a-z-]+/gm).filter((name) => name !== 'help');
  expect(commands).toEqual(expect.arrayContaining(['stuck', 'conformance', 'asyncapi']));
  const manual = readFileSync(new URL('../../../docs/cli.md', import.meta.url), 'utf8');
  expect(commands.filter((name) => !manual.includes(`\`${name}`))).toEqual([]);
  expect(new Set(stderr.match(/(?<=Storing file:\S*node_modules\/)[@\w-]+/g))).toEqual(new Set(['commander']));
});
