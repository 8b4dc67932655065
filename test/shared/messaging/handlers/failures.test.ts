import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'drizzle-orm';
import pino from 'pino';
import { expect, test } from 'vitest';
import { useSharedDatabase } from '../../../participants/runtime/harness.ts';
import { startHandler, TRANSACTIONAL_KINDS } from './harness.ts';

const database = useSharedDatabase();

function createRecordingLogger() {
  const lines = [];
  return { lines, logger: pino({ level: 'warn' }, { write: (line) => lines.push(line) }) };
}

/** Throws what `fetch` throws when every address of a host refuses the connection. */
function callGateway() {
  const errors = ['IPv6', 'IPv4'].map((family) => new Error(`connect ECONNREFUSED ${family}`));
  throw new TypeError('fetch failed', { cause: Object.assign(new AggregateError(errors), { code: 'ECONNREFUSED' }) });
}

test.each([...TRANSACTIONAL_KINDS, 'handleExternal'])(
  'a failure of %s code is stored with its type and causes, and logged with its stack',
  async (kind) => {
    const { logger, lines } = createRecordingLogger();
    const { run } = await startHandler(kind, database, callGateway, { logger });
    expect(await run('a')).toContain(
      'TypeError: fetch failed; caused by AggregateError (ECONNREFUSED); caused by connect ECONNREFUSED IPv6; caused by connect ECONNREFUSED IPv4',
    );
    expect(lines.join()).toMatch(/TypeError\\n {4}at callGateway/);
    expect(lines.join()).not.toContain('fetch failed');
  },
);

test('the parameters of a failed query reach neither the history nor the log', async () => {
  const { logger, lines } = createRecordingLogger();
  const body = (_id, { tx }) =>
    tx.execute(sql`select 1 / 0, ${'\n    at secret'}::text`).catch((cause) => {
      throw new RangeError('The lookup failed', { cause });
    });
  const history = await (await startHandler('handle', database, body, { logger })).run('a');
  expect(history).toContain('RangeError: The lookup failed; caused by DatabaseError: division by zero (22012)');
  expect(history + lines.join()).not.toContain('secret');
});

test.each([
  ['handle', 1_700_000_000],
  ['handleExternal', 1_700_000_000],
  ['subscriber', 1_700_000_000],
  ['projection', 2 ** 31 - 1],
])('%s code commits with a timeoutMs of %d', async (kind, timeoutMs) => {
  const { run } = await startHandler(kind, database, () => sleep(30), { timeoutMs });
  expect(await run('a')).toBe('committed');
});

test.each([2 ** 31, Number.MAX_SAFE_INTEGER, Number.MAX_VALUE])('a step completes with durations of %d', async (ms) => {
  const stepOptions = { timeoutMs: ms, stuckAfterMs: ms };
  const statuses = [];
  const body = async (id) => statuses.push((await orchestrator.getSaga(id)).status, await orchestrator.getHistory(id));
  const { run, orchestrator } = await startHandler('handle', database, body, { stepOptions });
  expect([await run('a'), statuses[0]]).toEqual(['committed', 'running']);
});
