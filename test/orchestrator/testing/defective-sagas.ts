import { failedWith, fanOut, step } from 'sagabox';
import { assign, raise } from 'xstate';
import { z } from 'zod';
import { charge, createInvoke, DAY, defineTestSaga, FINAL_STATES, Ref, ship } from './sagas.ts';

export const COMPLETE_ONLY = { finalStates: { placed: FINAL_STATES.placed } };
const APPROVE_SIGNAL = { signals: { approve: z.object({}) } };
const throwError = () => {
  throw new Error('boom');
};
export const createBranch = (src, overrides = {}) => ({
  initial: 'busy',
  states: { busy: { invoke: createInvoke(src, 'done'), ...overrides }, done: { type: 'final' } },
});
export const defineChildSaga = (states, options = {}) =>
  defineTestSaga(states, { ...COMPLETE_ONLY, name: 'inner', ...options });
const defineParentSaga = (inner) =>
  defineTestSaga(
    { calling: { invoke: createInvoke('inner', 'placed') } },
    { ...COMPLETE_ONLY, actors: { inner: step(inner) } },
  );

/** Each case is a description, the expected kind of finding, a pattern for its message, and the saga. */
export const DEFECTIVE_SAGAS = [
  [
    'a state with no outgoing transition',
    'dead_end',
    /"stuck"/,
    defineTestSaga(
      { charging: { invoke: createInvoke('charge', 'placed', { onError: 'stuck' }) }, stuck: {} },
      COMPLETE_ONLY,
    ),
  ],
  [
    'a step with no onDone',
    'dead_end',
    /"charging"/,
    defineTestSaga({ charging: { invoke: createInvoke('charge', undefined, { onError: 'placed' }) } }, COMPLETE_ONLY),
  ],
  [
    'a wait for a signal that is not declared',
    'dead_end',
    /"waiting"/,
    defineTestSaga({ waiting: { on: { aprove: 'placed' } } }, { ...COMPLETE_ONLY, ...APPROVE_SIGNAL }),
  ],
  [
    'a parallel region that never finishes',
    'dead_end',
    /both\.b\.idle/,
    defineTestSaga(
      {
        both: {
          type: 'parallel',
          states: { a: createBranch('reserve'), b: { initial: 'idle', states: { idle: {} } } },
          onDone: 'placed',
        },
      },
      COMPLETE_ONLY,
    ),
  ],
  [
    'a child that gets stuck',
    'dead_end',
    /"stuck" of child saga "inner"/,
    defineParentSaga(
      defineChildSaga({ charging: { invoke: createInvoke('charge', 'placed', { onError: 'stuck' }) }, stuck: {} }),
    ),
  ],
  [
    'an approval with no deadline',
    'unbounded_wait',
    /"waiting".*waitsForever/,
    defineTestSaga(
      { reserving: { invoke: createInvoke('reserve', 'waiting') }, waiting: { on: { approve: 'placed' } } },
      { ...COMPLETE_ONLY, ...APPROVE_SIGNAL },
    ),
  ],
  [
    'reminders in place of a deadline',
    'unbounded_wait',
    /"waiting"/,
    defineTestSaga(
      {
        waiting: { on: { approve: 'placed' }, after: { [DAY]: 'reminding' } },
        reminding: { invoke: createInvoke('notify', 'waiting') },
      },
      { ...COMPLETE_ONLY, ...APPROVE_SIGNAL },
    ),
  ],
  [
    'a deadline whose guard is always false',
    'unbounded_wait',
    /"waiting"/,
    defineTestSaga(
      { waiting: { on: { approve: 'placed' }, after: { [DAY]: { guard: () => false, target: 'placed' } } } },
      { ...COMPLETE_ONLY, ...APPROVE_SIGNAL },
    ),
  ],
  [
    'a charge after shipping',
    'fails_after_pivot',
    /"charge" failed.*"ship"/,
    defineTestSaga(
      {
        shipping: { invoke: createInvoke('ship', 'charging') },
        charging: { invoke: createInvoke('charge', 'placed') },
      },
      COMPLETE_ONLY,
    ),
  ],
  [
    'a step after shipping that handles only its rejection',
    'fails_after_pivot',
    /retries_exhausted/,
    defineTestSaga(
      {
        shipping: { invoke: createInvoke('ship', 'charging') },
        charging: {
          invoke: createInvoke('charge', 'placed', {
            onError: { guard: failedWith(charge, 'declined'), target: 'placed' },
          }),
        },
      },
      COMPLETE_ONLY,
    ),
  ],
  [
    'a deadline that compensates after shipping',
    'fails_after_pivot',
    /asked to compensate/,
    defineTestSaga(
      {
        shipping: { invoke: createInvoke('ship', 'waiting') },
        waiting: { on: { approve: 'placed' }, after: { [DAY]: 'declined' } },
      },
      APPROVE_SIGNAL,
    ),
  ],
  [
    'a signal that leaves shipping in flight',
    'fails_after_pivot',
    /stops waiting.*"ship"/,
    defineTestSaga(
      { shipping: { invoke: createInvoke('ship', 'placed'), on: { approve: 'declined' } } },
      APPROVE_SIGNAL,
    ),
  ],
  [
    'shipping beside a step that can fail',
    'fails_after_pivot',
    /"ship"/,
    defineTestSaga(
      { both: { type: 'parallel', states: { a: createBranch('ship'), b: createBranch('charge') }, onDone: 'placed' } },
      COMPLETE_ONLY,
    ),
  ],
  [
    'a deadline that reaches shipping only if the steps before it were slow',
    'fails_after_pivot',
    /stops waiting/,
    defineTestSaga(
      {
        working: {
          initial: 'charging',
          after: { 60000: 'declined' },
          states: {
            charging: { invoke: createInvoke('charge', 'shipping') },
            shipping: { invoke: createInvoke('ship', 'done') },
            done: { type: 'final' },
          },
          onDone: 'placed',
        },
      },
      { actors: { charge: step(charge, { timeoutMs: 40_000 }), ship: step(ship, { timeoutMs: 30_000 }) } },
    ),
  ],
  [
    'a fan-out of irreversible steps',
    'fails_after_pivot',
    /"ship"/,
    defineTestSaga(
      { shipping: { invoke: { src: 'ship', input: ({ context }) => [context, context], onDone: 'placed' } } },
      { ...COMPLETE_ONLY, actors: { ship: fanOut(ship) } },
    ),
  ],
  [
    'a step after a child that ships',
    'fails_after_pivot',
    /"inner"/,
    defineTestSaga(
      {
        calling: { invoke: createInvoke('inner', 'charging') },
        charging: { invoke: createInvoke('charge', 'placed') },
      },
      {
        ...COMPLETE_ONLY,
        actors: { inner: step(defineChildSaga({ shipping: { invoke: createInvoke('ship', 'placed') } })) },
      },
    ),
  ],
  [
    'a guard that throws',
    'machine_throws',
    /boom/,
    defineTestSaga(
      { charging: { invoke: createInvoke('charge', { guard: throwError, target: 'placed' }) } },
      COMPLETE_ONLY,
    ),
  ],
  [
    'an assign that treats every failure as a rejection',
    'machine_throws',
    /retries_exhausted/,
    defineTestSaga({
      charging: {
        invoke: createInvoke('charge', 'placed', {
          onError: { target: 'declined', actions: assign({ why: ({ event }) => event.error.details.reason.trim() }) },
        }),
      },
    }),
  ],
  [
    'an input mapper that throws',
    'machine_throws',
    /boom/,
    defineTestSaga(
      {
        reserving: { invoke: createInvoke('reserve', 'charging') },
        charging: { invoke: createInvoke('charge', 'placed', { input: throwError }) },
      },
      COMPLETE_ONLY,
    ),
  ],
  [
    'a command that fails its schema',
    'machine_throws',
    /"charge".*cents/,
    defineTestSaga(
      { charging: { invoke: createInvoke('charge', 'placed', { input: { sku: 'tea', cents: -1 } }) } },
      COMPLETE_ONLY,
    ),
  ],
  [
    'a Date in the context',
    'machine_throws',
    /at is a Date/,
    defineTestSaga(
      {
        charging: { invoke: createInvoke('charge', { target: 'placed', actions: assign({ at: () => new Date(0) }) }) },
      },
      COMPLETE_ONLY,
    ),
  ],
  [
    'a context factory that throws',
    'machine_throws',
    /its start.*boom/,
    defineTestSaga(
      { charging: { invoke: createInvoke('charge', 'placed') } },
      { ...COMPLETE_ONLY, root: { context: throwError } },
    ),
  ],
  [
    'a child that is given the wrong input',
    'machine_throws',
    /"inner".*its start/,
    defineParentSaga(defineChildSaga({ charging: { invoke: createInvoke('charge', 'placed') } }, { input: Ref })),
  ],
  [
    'a state that no transition targets',
    'unreachable_state',
    /"orphan"/,
    defineTestSaga(
      { charging: { invoke: createInvoke('charge', 'placed') }, orphan: { always: 'placed' } },
      COMPLETE_ONLY,
    ),
  ],
  [
    'a deadline that a shorter one always precedes',
    'unreachable_state',
    /"declined"/,
    defineTestSaga({ waiting: { after: { 1000: 'placed', 2000: 'declined' } } }),
  ],
  [
    'a guard for a rejection that the command does not declare',
    'unreachable_state',
    /"declined"/,
    defineTestSaga({
      charging: {
        invoke: createInvoke('charge', 'placed', {
          onError: { guard: failedWith(charge, 'declind'), target: 'declined' },
        }),
      },
    }),
  ],
  [
    'eventless transitions in a cycle',
    'endless_loop',
    /never stops/,
    defineTestSaga(
      {
        charging: { invoke: createInvoke('charge', 'a', { onError: 'placed' }) },
        a: { always: 'b' },
        b: { always: 'a' },
      },
      COMPLETE_ONLY,
    ),
  ],
  [
    'an event that raises itself',
    'endless_loop',
    /never stops/,
    defineTestSaga(
      {
        charging: { invoke: createInvoke('charge', 'a', { onError: 'placed' }) },
        a: { entry: raise({ type: 'go' }), on: { go: { actions: raise({ type: 'go' }) } } },
      },
      COMPLETE_ONLY,
    ),
  ],
  [
    'timers in a cycle',
    'endless_loop',
    /"a", "b"/,
    defineTestSaga(
      {
        charging: { invoke: createInvoke('charge', 'a', { onError: 'placed' }) },
        a: { after: { 10: 'b' } },
        b: { after: { 10: 'a' } },
      },
      COMPLETE_ONLY,
    ),
  ],
  [
    'steps in a cycle that only a failure ends',
    'endless_loop',
    /"a", "b"/,
    defineTestSaga(
      {
        a: { invoke: createInvoke('reserve', 'b') },
        b: { invoke: createInvoke('charge', 'a', { onError: 'declined' }) },
      },
      { finalStates: { declined: FINAL_STATES.declined } },
    ),
  ],
];
