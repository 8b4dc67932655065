import { expect, test } from 'vitest';
import { applyAttemptResult } from '../../../participants/core/index.ts';
import { resolveRetryPolicy, UNDO_DEFAULTS } from '../../../shared/messaging/handlers/handler-options.ts';

const HOUR_MS = 3_600_000;

/** The start time of each attempt of a handler that always throws, on a virtual clock. */
function listAttemptTimes(kind, retry, random) {
  const request = { kind, command: 'charge', sagaId: 's', stepId: 's-1', issuedAt: 0, round: 0, replyTo: 'replies' };
  const policies = { run: resolveRetryPolicy(retry), undo: resolveRetryPolicy(retry, UNDO_DEFAULTS) };
  const handler = { effect: 'compensable', external: false, timeoutMs: 1000, retry: policies };
  const times = [];
  for (let row, now = 0; ;) {
    const attempt = { number: times.push(now), undoGeneration: 1 };
    const decision = applyAttemptResult(
      row,
      request,
      attempt,
      { kind: 'threw', message: 'down' },
      { now, sentAt: 0, handler, random },
    );
    if (decision.reply.outcome === 'failed') return times;
    row = decision.row;
    now += decision.waitMs;
  }
}

test.each([undefined, {}, { baseMs: 10 }, { maxMs: 1000 }, { baseMs: 120_000 }])(
  'with retry %j, a run outlasts an outage of an hour and an undo of a day, under maximum jitter',
  (retry) => {
    expect(listAttemptTimes('run', retry, 1).at(-1)).toBeGreaterThan(HOUR_MS);
    expect(listAttemptTimes('undo', retry, 1).at(-1)).toBeGreaterThan(24 * HOUR_MS);
  },
);

test('by default, the next attempt comes within 15 s of the end of an outage', () => {
  const times = listAttemptTimes('run', undefined, 0);
  expect(Math.max(...times.slice(1).map((time, index) => time - times[index]))).toBe(15_000);
});

test('an explicit number of attempts applies to runs and undos', () => {
  expect(listAttemptTimes('run', { attempts: 3 }, 0)).toEqual([0, 200, 600]);
  expect(listAttemptTimes('undo', { attempts: 3 }, 0)).toEqual([0, 200, 600]);
});
