import { expect, test } from 'vitest';
import { findDeadlockVictims, type LockRequest } from '../../../orchestrator/core/locks/lock-graph.ts';

const createHolder = (key: string, sequence: number): LockRequest => {
  return { sagaId: key, rootId: null, key, sequence, held: true, forUndo: false };
};
const createWaiter = (rootId: string, key: string, forUndo = false): LockRequest => {
  return { sagaId: `${rootId}run-${key}`, rootId, key, sequence: 1e6, held: false, forUndo };
};

test('a chain of 20,000 waits has no victim until a request closes the cycle', () => {
  const holders = Array.from({ length: 20_000 }, (_, index) => createHolder(`k${index}`, index));
  const waiters = holders.slice(1).map(({ key }, index) => createWaiter(key, `k${index}`));
  expect(findDeadlockVictims([...holders, ...waiters])).toEqual([]);
  expect(findDeadlockVictims([...holders, ...waiters, createWaiter('k0', 'k19999')])).toEqual([waiters.at(-1)]);
});

test("the newest holder's undo is not the victim when an older holder's child can be", () => {
  const [run, undo] = [createWaiter('a', 'b'), createWaiter('b', 'a', true)];
  expect(findDeadlockVictims([createHolder('a', 1), createHolder('b', 2), run, undo])).toEqual([run]);
});
