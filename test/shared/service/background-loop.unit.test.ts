import { expect, onTestFinished, test } from 'vitest';
import { BackgroundLoop } from '../../../shared/service/background-loop.ts';

const log = { warn() {}, info() {} };

test('wake() during the first successful iteration after a failure schedules another iteration', async () => {
  let iterationCount = 0;
  const loop = new BackgroundLoop('The loop', { log }, async () => {
    if (++iterationCount === 1) throw new Error('an outage');
    if (iterationCount === 2) loop.wake();
    return Number.POSITIVE_INFINITY;
  });
  onTestFinished(() => loop.stop());
  loop.start();
  await expect.poll(() => iterationCount).toBe(3);
});

test('a loop is not ready while an iteration exceeds timeouts.stalledLoopMs', async () => {
  const iteration = Promise.withResolvers();
  const loop = new BackgroundLoop('The loop', { log, timeouts: { stalledLoopMs: 50 } }, () => iteration.promise);
  loop.start();
  await expect.poll(() => loop.getReadinessError()).toBe('The loop has made no progress for 0.05 s');
  iteration.resolve(Number.POSITIVE_INFINITY);
  await expect.poll(() => loop.getReadinessError()).toBeUndefined();
  await loop.stop();
});
