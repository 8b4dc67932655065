import { defineCommand, defineSaga, failureDetails, step } from 'sagabox';
import { expect, test } from 'vitest';
import { createMachine, fromPromise, sendParent, spawnChild } from 'xstate';
import { z } from 'zod';
import { defineTestSaga, invokeState, Job, reserve } from '../runtime/harness.ts';

const regionWithSharedInvokeId = { initial: 'a', states: { a: invokeState('reserve', undefined, { id: 'same' }) } };

test.each([
  ['a final state with no tag', { over: { type: 'final' } }, /State "over" is final and must carry exactly one/],
  [
    'a final state with both tags',
    { over: { type: 'final', tags: ['complete', 'compensate'] } },
    /State "over" is final/,
  ],
  [
    'a nested tag',
    { a: { initial: 'b', states: { b: { type: 'final', tags: 'complete' } } } },
    /State "a.b" has the tag 'complete'/,
  ],
  [
    'a promise actor',
    { a: { invoke: { src: fromPromise(async () => 1) } } },
    /State "a" invokes .* not a step.*step\(command\)/,
  ],
  ['a child machine', { a: { invoke: { src: createMachine({}) } } }, /State "a" invokes .*step\(childSaga\)/],
  ['an unknown actor', { a: invokeState('missing', 'done') }, /State "a" invokes "missing"/],
  ['an inline action', { a: { entry: () => {} } }, /State "a" has the custom action.*Use assign/],
  ['a named action', { a: { on: { go: { actions: 'notify' } } } }, /State "a" has the custom action "notify"/],
  ['sendParent', { a: { exit: sendParent({ type: 'x' }) } }, /State "a" uses sendTo.*Use emit/],
  ['spawnChild', { a: { entry: spawnChild('reserve') } }, /State "a" spawns an actor.*fanOut/],
  ['an unknown delay', { a: { after: { soon: 'done' } } }, /State "a" waits for the delay "soon"/],
  ['an unknown guard', { a: { always: { guard: 'ready', target: 'done' } } }, /State "a" uses the guard "ready"/],
  ['onSnapshot', { a: invokeState('reserve', 'done', { onSnapshot: 'done' }) }, /State "a" has onSnapshot/],
  [
    'one invoke id in two regions',
    { p: { type: 'parallel', states: { x: regionWithSharedInvokeId, y: regionWithSharedInvokeId } } },
    /State "p.x.a" shares the invoke id "same" with "p.y.a"/,
  ],
])('defineSaga refuses %s, naming the state', (_, states, message) => {
  expect(() => defineTestSaga(states)).toThrow(message);
});

test('defineSaga refuses a parallel root, a signal named like an XState event, and bad options', () => {
  const machine = createMachine({ type: 'parallel', states: { a: {} } });
  expect(() => defineSaga({ name: 'job', version: 1, input: Job, machine })).toThrow(/root state is parallel/);
  expect(() => defineTestSaga({ a: {} }, { signals: { 'xstate.stop': Job } })).toThrow(
    /"xstate.stop" could be mistaken for/,
  );
  expect(() => defineTestSaga({ a: {} }, { version: 0 })).toThrow(/version/);
  expect(() => defineTestSaga({ a: {} }, { name: 'two words' })).toThrow(/name must start with a letter/);
  expect(() => step(reserve, { timeout: 5 })).toThrow(/timeout/);
  expect(() => step({})).toThrow(/defineCommand or defineSaga/);
});

test('one invoke id may be shared by states that are never active together, and a step may be inline', () => {
  const saga = defineTestSaga({
    a: invokeState('reserve', 'b', { id: 'same' }),
    b: invokeState(step(reserve), 'done', { id: 'same' }),
  });
  expect(saga.steps).toHaveLength(2);
});

test("defineCommand rejects Sagabox's own failure codes, and failureDetails parses a rejection", () => {
  const base = { participant: 'p', name: 'c', input: Job };
  expect(() => defineCommand({ ...base, rejections: { timeout: Job } })).toThrow(/own failure codes/);
  const command = defineCommand({ ...base, rejections: { late: z.object({ days: z.coerce.number() }) } });
  expect(failureDetails(command, 'late', { code: 'late', details: { days: '3' } })).toEqual({ days: 3 });
  expect(failureDetails(command, 'late', { code: 'timeout' })).toBeUndefined();
});
