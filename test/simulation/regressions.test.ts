import { step } from 'sagabox';
import { scenario } from 'sagabox/testing';
import { expect, test } from 'vitest';
import { decide } from '../../orchestrator/core/decide.ts';
import { decideRequest } from '../../participants/core/index.ts';
import { COMPLETE_ONLY, defineChildSaga } from '../orchestrator/testing/defective-sagas.ts';
import { createInvoke, DAY, defineTestSaga, input, order, ref } from '../orchestrator/testing/sagas.ts';

const start = { type: 'start', id: 'o', runId: 'o', saga: 'order', version: 1, input };
const createReply = (stepId, outcome) => ({
  type: 'reply',
  reply: { kind: 'run', sagaId: 'o', stepId, round: 0, ...outcome },
});
const applyInputs = (...inputs) =>
  inputs.reduce(({ record }, next) => decide(order, record, next, 0), decide(order, undefined, start, 0));

test('a child that completed without its irreversible step is undone like any other', () => {
  const inner = defineChildSaga({
    reserving: {
      invoke: createInvoke('reserve', [{ guard: ({ context }) => context.cents > 1000, target: 'shipping' }, 'placed']),
    },
    shipping: { invoke: createInvoke('ship', 'placed') },
  });
  const saga = defineTestSaga(
    { calling: { invoke: createInvoke('inner', 'charging') }, charging: { invoke: createInvoke('charge', 'placed') } },
    { ...COMPLETE_ONLY, actors: { inner: step(inner) } },
  );
  const startScenario = (cents) =>
    scenario(saga)
      .start({ ...input, cents })
      .reply('reserve', ref);
  expect(startScenario(1).exhaust('charge').expectUndos('reserve').saga.status).toBe('compensated');
  expect(startScenario(2000).reply('ship', ref).exhaust('charge').saga.status).toBe('parked');
});

test('an undo that is sent again after its row was purged does not compensate twice', () => {
  const { record } = applyInputs(createReply('o-1', { outcome: 'succeeded', output: ref }));
  const first = decide(order, record, createReply('o-2', { outcome: 'failed', error: { code: 'no' } }), 40 * DAY);
  const again = decide(order, first.record, { type: 'tick' }, 80 * DAY);
  const handler = { effect: 'compensable', external: false };
  const decideWithoutRow = ({ requests: [undo] }, now) =>
    decideRequest(undefined, undo, { now, sentAt: now, horizon: now - 30 * DAY, handler });
  expect(decideWithoutRow(first, 40 * DAY).attempt).toBeDefined();
  expect(decideWithoutRow(again, 80 * DAY)).toEqual({ reply: { outcome: 'forgotten' } });
});

test.each(['done', 'failed'])(
  'a step that an operator failed stays failed when its undo is resolved as %s',
  (outcome) => {
    const createAction = (action, more) => ({ type: 'operator', by: 'desk', reason: 'test', action, ...more });
    const { record } = applyInputs(
      createAction('pause'),
      createAction('resolve-step', { stepId: 'o-1', outcome: 'failed' }),
      createReply('o-1', { kind: 'undo', outcome: 'failed', error: { code: 'retries_exhausted' } }),
      createAction('resolve-step', { stepId: 'o-1', outcome }),
      createAction('resume'),
    );
    expect(record).toMatchObject({ phase: 'compensated', failure: { code: 'operator_failed' } });
  },
);
