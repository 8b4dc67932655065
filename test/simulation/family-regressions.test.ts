import { expect, test } from 'vitest';
import { Catalog } from '../../orchestrator/definition/catalog.ts';
import { applyAction } from '../../orchestrator/testing/simulation-state.ts';
import { buildSaga } from './build-saga.ts';

const createReply = (stepId, fields) => ({ type: 'reply', reply: { sagaId: 'r-1', stepId, round: 0, ...fields } });

test('cancelling a paused saga does not send the failed undo of its child again', () => {
  const catalog = new Catalog([buildSaga([{ child: [{ command: 0 }, { command: 0 }] }])]);
  const inputs = [
    ['r', { type: 'start', id: 'r', runId: 'r', saga: 'root', version: 1, input: { token: 'r' } }],
    ['r-1', createReply('r-1-1', { kind: 'run', outcome: 'succeeded', output: { seen: [] } })],
    ['r-1', createReply('r-1-2', { kind: 'run', outcome: 'failed', error: { code: 'no' } })],
    ['r-1', createReply('r-1-1', { kind: 'undo', outcome: 'failed', error: { code: 'retries_exhausted' } })],
    ['r', { type: 'operator', action: 'pause', by: 'operator', reason: 'test' }],
    ['r', { type: 'cancel' }],
  ];
  const { sagas, decisions } = inputs.reduce(
    (result, [sagaId, input]) => applyAction(catalog, result.sagas, { sagaId, input }, 0),
    { sagas: new Map() },
  );
  expect(sagas.get('r').phase).toBe('compensating');
  expect(sagas.get('r-1').parked.cause).toBe('undo_failed');
  expect(decisions.flatMap(({ requests }) => requests)).toEqual([]);
});
