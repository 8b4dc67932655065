import { describe, expect, test, vi } from 'vitest';
import { NewStepCache } from '../../../participants/runtime/new-step-cache.ts';
import { startService } from '../../helpers/database.ts';
import { createParticipantHarness, useSharedDatabase } from './harness.ts';

const database = useSharedDatabase();

test('a command is likely new if it was just issued, and is the only request so far for its step', () => {
  let now = 10_000;
  const cache = new NewStepCache(() => now);
  const receiveRequest = (stepId, kind = 'run', issuedAt = 10_000) => {
    cache.recordRequest({ stepId, kind, issuedAt });
    return cache.isLikelyNew({ stepId, kind, issuedAt });
  };
  expect([receiveRequest('twice'), receiveRequest('twice')]).toEqual([true, false]);
  expect([receiveRequest('fenced', 'fence'), receiveRequest('fenced')]).toEqual([false, false]);
  expect([
    receiveRequest('old', 'run', 9000),
    receiveRequest('ahead', 'run', 11_000),
    receiveRequest('waited'),
  ]).toEqual([false, false, true]);
  now += 1000;
  expect(cache.isLikelyNew({ stepId: 'waited', kind: 'run', issuedAt: 10_000 })).toBe(false);
});

describe.each(['handle', 'handleBatch'])('a command that %s wrongly predicts to be new', (registerMethod) => {
  /** The first replica processes a step. The second, whose clock is stopped, then receives its command. */
  async function startParticipant(shouldThrow = false) {
    const harness = await createParticipantHarness(database);
    const calls = [];
    const createHandler = (replica) => ({
      async run(_input, { client }) {
        calls.push(replica);
        const output = await harness.insertEffect(client, 'a');
        if (shouldThrow && replica === 'second') throw new Error('The row exists.');
        return registerMethod === 'handle' ? output : [output];
      },
      compensate() {},
    });
    await startService(harness.createParticipant()[registerMethod](harness.defineCommand(), createHandler('first')));
    let clock;
    const second = await harness.startReplica((participant) => {
      clock = participant.service.clock;
      return participant[registerMethod](harness.defineCommand(), createHandler('second'));
    });
    async function sendAsNew() {
      const issuedAt = clock.now();
      const clockSpy = vi.spyOn(clock, 'now').mockReturnValue(issuedAt);
      await second.send('a', { issuedAt }).finally(() => clockSpy.mockRestore());
    }
    return { ...harness, calls, sendAsNew };
  }

  test.each([false, true])('rolls back and gets the stored reply (its handler throws: %s)', async (shouldThrow) => {
    const harness = await startParticipant(shouldThrow);
    const { output } = await harness.sendAndWait('a');
    await harness.sendAsNew();
    expect(await harness.waitForReply('a', 'run', 1)).toMatchObject({ outcome: 'succeeded', output });
    expect(harness.calls).toEqual(['first', 'second']);
    expect(await harness.getEffects('a')).toEqual(['run']);
  });

  test('rolls back if its step has been fenced', async () => {
    const harness = await startParticipant();
    await harness.sendAndWait('a', { kind: 'undo' });
    await harness.sendAsNew();
    expect(await harness.waitForReply('a')).toMatchObject({ outcome: 'not_run' });
    expect(harness.calls).toEqual(['second']);
    expect(await harness.getEffects('a')).toEqual([]);
  });
});
