import { expect, test } from 'vitest';
import { decide } from '../../orchestrator/core/decide.ts';
import { findNextGrant } from '../../orchestrator/testing/simulation-state.ts';
import { buildSaga } from './build-saga.ts';

const createOperatorInput = (action) => ({ type: 'operator', action, by: 'operator', reason: 'test' });

test('a paused child that is the victim of a deadlock ends, and is not refused its key again', () => {
  const saga = buildSaga([{ command: 0 }], { getExclusiveKey: () => 'account' });
  const parent = { sagaId: 'r', stepId: 'r-1', rootId: 'r', locks: [], asked: 'run', round: 0 };
  const start = { type: 'start', id: 'r-1', runId: 'r-1', saga: 'root', version: 1, input: { token: 'r' }, parent };
  const { record, mailboxMessages } = [start, createOperatorInput('pause'), { type: 'lock_refused' }].reduce(
    (decision, input) => decide(saga, decision?.record, input, 0),
    undefined,
  );
  expect(record.phase).toBe('compensated');
  expect(mailboxMessages).toMatchObject([
    { to: 'r', input: { reply: { outcome: 'failed', error: { code: 'deadlock' } } } },
  ]);
  expect(findNextGrant(new Map([['r-1', record]]))).toBeUndefined();
});
