import { spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { createTempDirectory, Program } from '../../../scripts/services/index.ts';
import { createDatabase, createUniqueName } from '../../helpers/database.ts';
import { ROOT } from '../../helpers/services.ts';

const TEST_OPTIONS = { timeout: 240_000 };
const BASE_ENV = { DATABASE_URL: undefined, KAFKA_BROKERS: undefined, SAGABOX_TOKEN: undefined, PORT: '0' };

/** Runs `npm start`. `interrupt` signals the whole process group, as Ctrl-C in a terminal does. */
function launchNpmStart(context, env) {
  const program = new Program('npm', ['start'], { cwd: ROOT, env: { ...BASE_ENV, ...env }, orphanSignal: 'SIGTERM' });
  context.onTestFinished(async () => void (await program.stop()));
  return Object.assign(program, {
    async waitUntilReady() {
      await program.waitFor(/Ctrl-C/);
      const [, url] = /Console: +(http:\/\/127\.0\.0\.1:\d+)\//.exec(program.output);
      const token = env.SAGABOX_TOKEN?.trim() ?? /Token: +(\S+)/.exec(program.output)[1];
      const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
      const callApi = async (path, body = undefined) =>
        (
          await fetch(`${url}/api${path}`, { headers, ...(body && { method: 'POST', body: JSON.stringify(body) }) })
        ).json();
      return { url, callApi };
    },
    interrupt() {
      process.kill(-program.child.pid, 'SIGINT');
      return program.exited;
    },
  });
}

/** Returns those of `pids` that are running, and the ids of all their running descendants. */
function listProcessTree(pids) {
  const rows = `${spawnSync('ps', ['-A', '-o', 'pid=,ppid=,stat=']).stdout}`.trim().split('\n');
  const runningProcesses = rows.map((row) => row.trim().split(/\s+/)).filter(([, , state]) => !state.startsWith('Z'));
  const treePids = new Set(runningProcesses.map(([pid]) => Number(pid)).filter((pid) => pids.includes(pid)));
  for (const parent of treePids)
    for (const [pid, ppid] of runningProcesses) if (Number(ppid) === parent) treePids.add(Number(pid));
  return [...treePids];
}

const EXPECTED_OUTCOMES =
  /(sample-[12] .* completed\n){2}(sample-[345] .* compensated .*\n){3}(sample-[678] .* parked .*\n){3}/;

test.for([
  ['a private PostgreSQL cluster', {}],
  ['PGlite', { PG_BINDIR: '/nowhere' }],
])(
  'on %s, npm start serves, can be repaired, keeps its data and leaves no process',
  { ...TEST_OPTIONS, tags: ['ps'] },
  async ([name, extraEnv], context) => {
    const { expect } = context;
    const tempDirectory = createTempDirectory('start');
    context.onTestFinished(tempDirectory.remove);
    chmodSync(tempDirectory.path, 0o700);
    const env = { SHOP_DATA_DIR: join(tempDirectory.path, 'data'), ...extraEnv };

    const firstRun = launchNpmStart(context, env);
    const { url, callApi } = await firstRun.waitUntilReady();
    expect(firstRun.output).toContain(`Database:  ${name}`);
    expect(firstRun.output).toMatch(EXPECTED_OUTCOMES);
    expect((await fetch(`${url}/api/sagas`)).status).toBe(401);
    expect(await (await fetch(`${url}/`)).text()).toMatch(/^<!doctype html>/i);
    await callApi('/sagas/sample-6/actions/retry', { reason: 'The bank accepts refunds again' });
    await expect.poll(async () => (await callApi('/sagas/sample-6')).status).toBe('compensated');

    const conflictingRun = launchNpmStart(context, env);
    expect([await conflictingRun.exited, conflictingRun.output]).toEqual([
      1,
      expect.stringMatching(/could not start.* is using/),
    ]);

    const processes = listProcessTree([firstRun.child.pid]);
    expect(processes.length).toBeGreaterThan(2);
    await firstRun.interrupt();
    await expect.poll(() => listProcessTree(processes)).toEqual([]);

    const secondRun = launchNpmStart(context, env);
    await secondRun.waitUntilReady();
    expect(secondRun.output).toMatch(
      /sample-6 .* compensated .*\nsample-7 .* parked .*Audit: .* match the sagas exactly/s,
    );
  },
);

test(
  'npm start accepts a database URL, brokers and a token with surrounding whitespace or quotes',
  TEST_OPTIONS,
  async (context) => {
    const database = await createDatabase();
    context.onTestFinished(database.drop);
    const shop = launchNpmStart(context, {
      DATABASE_URL: ` ${database.url}\r`,
      KAFKA_BROKERS: `"${process.env.KAFKA_BROKERS} , "`,
      KAFKA_TOPIC_PREFIX: createUniqueName('start'),
      SAGABOX_TOKEN: ' my-own-token-for-the-shop ',
    });
    const { url, callApi } = await shop.waitUntilReady();
    context.expect(shop.output).toMatch(/Transport: Kafka/);
    context.expect(shop.output).toMatch(EXPECTED_OUTCOMES);
    context.expect(shop.output).not.toContain('my-own-token');
    context.expect((await callApi('/sagas')).items).toHaveLength(8);

    const conflictingRun = launchNpmStart(context, { DATABASE_URL: database.url, PORT: new URL(url).port });
    context
      .expect([await conflictingRun.exited, conflictingRun.output])
      .toEqual([1, context.expect.stringMatching(/Port \d+ is in use/)]);
    context.expect(await shop.stop('SIGTERM')).toBe(0);
  },
);
