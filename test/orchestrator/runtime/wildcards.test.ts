import { expect, test } from 'vitest';
import { assign, log } from 'xstate';
import { createSagaHarness, defineTestSaga, invokeState } from './harness.ts';

const logEvent = { actions: log(({ event }) => event.type) };
const rejectingOnError = { onError: { guard: () => false, target: '#done' } };
const createStates = (invoke, on) => ({
  reserving: invokeState('reserve', 'charging'),
  charging: { ...invokeState('charge', 'done', invoke), on },
});

test.each([
  ['* at the root', createStates(), { '*': logEvent }],
  ['* with a target', createStates(), { '*': '.done' }],
  ['* in the invoking state', createStates({}, { '*': {} }), {}],
  ['xstate.*', createStates(), { 'xstate.*': logEvent }],
  ['xstate.error.* without a target', createStates(), { 'xstate.error.*': logEvent }],
  ['* and an onError whose guard rejects', createStates(rejectingOnError, { '*': logEvent }), {}],
])('a step failure compensates in a machine with %s', async (_, states, on) => {
  const harness = await createSagaHarness([defineTestSaga(states, { root: { on } })]);
  await harness.startSaga({ reject: ['charge'] });
  expect(await harness.waitForCompletion()).toMatchObject({ status: 'compensated', failure: { code: 'refused' } });
  expect(await harness.listEffects()).toEqual(['reserve', 'undo reserve']);
});

test('xstate.error.actor.* with a target handles a failure, even above a * transition', async () => {
  const harness = await createSagaHarness([
    defineTestSaga(createStates({}, { '*': {} }), { root: { on: { 'xstate.error.actor.*': '.done' } } }),
  ]);
  await harness.startSaga({ reject: ['charge'] });
  expect((await harness.waitForCompletion()).status).toBe('completed');
});

const countingTransitions = { '*': { actions: assign({ eventCount: ({ context }) => context.eventCount + 1 }) } };
const child = { initial: 'child', states: { child: { on: countingTransitions } } };
const region = { initial: 'end', states: { end: { type: 'final' } } };

test.each([
  ["a step's onDone", { ...child, ...invokeState('reserve', 'done') }],
  ["a step's onError", { ...child, ...invokeState('charge', 'failed', { onError: 'done' }) }],
  ['after', { ...child, after: { 1: 'done' } }],
  [
    "a parallel state's onDone",
    {
      type: 'parallel',
      states: { first: region, second: { ...region, on: { '*': {} } } },
      onDone: { target: 'done', actions: assign({ eventCount: 1 }) },
    },
  ],
])('a wildcard in a child state does not hide %s', async (_, parent) => {
  const harness = await createSagaHarness([defineTestSaga({ parent })]);
  await harness.startSaga({ reject: ['charge'], eventCount: 0 });
  expect(await harness.waitForCompletion()).toMatchObject({ status: 'completed', context: { eventCount: 1 } });
});

test.each([
  ['an onDone whose guard rejects', invokeState('reserve', { guard: () => false, target: 'done' })],
  ['only a wildcard for its result', { ...invokeState('reserve'), on: { '*': logEvent } }],
  ['an onError without a target', invokeState('charge', 'done', { onError: logEvent })],
])('a step with %s parks a saga that nothing else can advance', async (_, working) => {
  const harness = await createSagaHarness([defineTestSaga({ working })]);
  await harness.startSaga({ reject: ['charge'] });
  expect(await harness.waitForCompletion()).toMatchObject({
    status: 'parked',
    diagnosis: { message: expect.stringMatching(/Dead end: no transition exits state "working"/) },
  });
});

test('a step with no onDone is not a dead end while a timer can exit its state', async () => {
  const harness = await createSagaHarness([
    defineTestSaga({ working: { ...invokeState('reserve'), after: { 3600000: 'done' } } }),
  ]);
  await harness.startSaga();
  await harness.waitForState({ status: 'running', steps: [{ status: 'succeeded' }] });
});
