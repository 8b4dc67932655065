import { expect, onTestFinished, test, vi } from 'vitest';
import { PollScheduler } from '../../../../shared/messaging/outbox/poll-scheduler.ts';

test('a relay polls less often while its reads are slow, and as before once they are fast', () => {
  let nowMs = 0;
  const clockSpy = vi.spyOn(performance, 'now').mockImplementation(() => nowMs);
  onTestFinished(() => clockSpy.mockRestore());
  const scheduler = new PollScheduler();
  /** Returns the interval after 100 polls, each of which reads a row of another replica in `readMs`. */
  const getSettledIntervalMs = (readMs) => {
    let intervalMs;
    for (let count = 0; count < 100; count++) {
      const poll = scheduler.beginPoll();
      nowMs += readMs;
      scheduler.recordRead(poll);
      intervalMs = scheduler.finishPoll(poll, { rowCount: 1, hasMore: false, shardFraction: 0.5 });
    }
    return Math.round(intervalMs);
  };
  expect([0.5, 10, 5000, 0.5].map(getSettledIntervalMs)).toEqual([4, 40, 100, 4]);
});
