import { createSubscriber, fanOut } from 'sagabox';
import { describe, expect, test } from 'vitest';
import { assign, emit, enqueueActions, log } from 'xstate';
import { z } from 'zod';
import { startService } from '../../helpers/database.ts';
import { createSagaHarness, defineTestSaga, invokeState, reserve } from './harness.ts';

test('a loop runs a step again as a new step, and each is undone', async () => {
  const repeatTransition = {
    guard: ({ context }) => context.n < 3,
    target: 'reserving',
    reenter: true,
    actions: assign({ n: ({ context }) => context.n + 1 }),
  };
  const harness = await createSagaHarness([
    defineTestSaga({
      reserving: invokeState('reserve', [repeatTransition, 'failed'], {
        input: ({ context }) => ({ tag: `${context.n}` }),
      }),
    }),
  ]);
  await harness.startSaga({ n: 1 });
  await harness.waitForCompletion();
  expect(await harness.listEffects()).toEqual([
    'reserve 1',
    'reserve 2',
    'reserve 3',
    'undo reserve 3',
    'undo reserve 2',
    'undo reserve 1',
  ]);
});

test('a deep history state is preserved across a restart', async () => {
  const inner = {
    initial: 'a',
    states: { a: invokeState('reserve', 'b'), b: { on: { next: 'c' } }, c: invokeState('charge', '#done') },
  };
  const working = {
    initial: 'inner',
    states: { inner, back: { type: 'history', history: 'deep' } },
    on: { hold: 'held' },
  };
  const signals = { hold: z.object({}), resume: z.object({}), next: z.object({}) };
  const harness = await createSagaHarness([
    defineTestSaga({ working, held: { on: { resume: 'working.back' } } }, { signals }),
  ]);
  await harness.startSaga();
  await harness.waitForState({ state: { working: { inner: 'b' } } });
  await harness.orchestrator.signal('s', { type: 'hold' });
  await harness.orchestrator.stop();
  await harness.orchestrator.start();
  await harness.orchestrator.signal('s', { type: 'resume' });
  await harness.orchestrator.signal('s', { type: 'next' });
  expect((await harness.waitForCompletion()).status).toBe('completed');
  expect(await harness.listEffects()).toEqual(['reserve', 'charge']);
});

test('a failed parallel branch undoes its siblings', async () => {
  const createRegion = (src) => ({ initial: 'a', states: { a: invokeState(src, 'b'), b: { type: 'final' } } });
  const harness = await createSagaHarness([
    defineTestSaga({
      all: { type: 'parallel', states: { one: createRegion('reserve'), two: createRegion('charge') }, onDone: 'done' },
    }),
  ]);
  const charging = harness.intercept({ command: 'charge' });
  await harness.startSaga({ reject: ['charge'] });
  await harness.waitForState({ state: { all: { one: 'b', two: 'a' } } });
  await charging.waitForMessages();
  await charging.release();
  expect((await harness.waitForCompletion()).status).toBe('compensated');
  expect(await harness.listEffects()).toEqual(['reserve', 'undo reserve']);
});

test('a transient state sends nothing', async () => {
  const harness = await createSagaHarness([
    defineTestSaga({
      skipped: { ...invokeState('reserve', 'done'), always: 'charging' },
      charging: invokeState('charge', 'done'),
    }),
  ]);
  await harness.startSaga();
  expect((await harness.waitForCompletion()).steps).toMatchObject([{ name: 'charge' }]);
});

describe('fan-out', () => {
  const input = ({ context }) => context.tags.map((tag) => ({ tag, reject: context.reject }));
  const assignOutputs = assign({ outputs: ({ event }) => event.output });
  const defineFanOutSaga = (invoke = {}) =>
    defineTestSaga({
      reserving: invokeState('reserveAll', { target: 'charging', actions: assignOutputs }, { input, ...invoke }),
      charging: invokeState('charge', 'done', { input: ({ context }) => ({ reject: context.reject }) }),
    });

  test("returns its outputs in the list's order, and takes an empty list", async () => {
    const harness = await createSagaHarness([defineFanOutSaga()]);
    const tags = Array.from({ length: 200 }, (_, index) => `${index}`);
    await harness.startSaga({ tags });
    await harness.startSaga({ tags: [] }, 'empty');
    expect((await harness.waitForCompletion()).context.outputs).toEqual(tags.map((tag) => ({ by: `reserve ${tag}` })));
    expect(await harness.waitForCompletion('empty')).toMatchObject({ status: 'completed', context: { outputs: [] } });
  });

  test('is undone completely after a later failure', async () => {
    const harness = await createSagaHarness([defineFanOutSaga()]);
    await harness.startSaga({ tags: ['a', 'b'], reject: ['charge'] });
    await harness.waitForCompletion();
    expect((await harness.listEffects()).sort()).toEqual([
      'reserve a',
      'reserve b',
      'undo reserve a',
      'undo reserve b',
    ]);
  });

  test('undoes its other items when one fails, even if the saga completes another way', async () => {
    const harness = await createSagaHarness([defineFanOutSaga({ onError: 'charging' })]);
    harness.hooks.reserve = ({ tag }) =>
      tag === 'c' && harness.waitForState({ steps: [{ status: 'succeeded' }, { status: 'succeeded' }, {}] });
    await harness.startSaga({ tags: ['a', 'b', 'c'], reject: ['reserve c'] });
    expect((await harness.waitForCompletion()).status).toBe('completed');
    expect((await harness.listEffects()).sort()).toEqual([
      'charge',
      'reserve a',
      'reserve b',
      'undo reserve a',
      'undo reserve b',
    ]);
  });

  test('refuses what is not a list, and more steps than the limit', async () => {
    const harness = await createSagaHarness([
      defineTestSaga(
        { all: invokeState('all', 'done', { input: ({ context }) => context.list }) },
        { actors: { all: fanOut(reserve) } },
      ),
    ]);
    await expect(harness.startSaga({ list: 'abc' })).rejects.toThrow(/must be an array/);
    await expect(harness.startSaga({ list: Array(10_001).fill({}) })).rejects.toThrow(/10000 steps at most/);
  });
});

test("emit publishes an event with the saga's commit, and log goes to the history", async () => {
  const actions = [emit(({ event }) => ({ type: 'Reserved', by: event.output.by })), log('noted', 'label')];
  const harness = await createSagaHarness([
    defineTestSaga({ reserving: invokeState('reserve', { target: 'done', actions }) }, { topic: 'jobs' }),
  ]);
  const events = [];
  const subscriber = createSubscriber({ name: 'listener', pool: harness.pool, transport: harness.transport });
  subscriber.on('jobs', (event) => void events.push(event));
  await startService(subscriber);
  await harness.startSaga();
  await expect
    .poll(() => events)
    .toMatchObject([{ key: 's', type: 'Reserved', data: { by: 'reserve' }, correlationId: 's' }]);
  expect(await harness.orchestrator.getHistory('s')).toContainEqual(
    expect.objectContaining({ type: 'log', label: 'label', value: 'noted' }),
  );
});

test.each([
  ['an endless `always` loop', { a: { always: 'b' }, b: { always: 'a' } }, /Infinite loop/],
  [
    'an endless loop of empty fan-outs',
    { a: invokeState('reserveAll', { target: 'a', reenter: true }, { input: () => [] }) },
    /Infinite loop/,
  ],
  [
    'a custom action behind enqueueActions',
    { a: { entry: enqueueActions(({ enqueue }) => enqueue(() => {})) } },
    /custom action/,
  ],
  [
    'a spawn inside assign',
    { a: { entry: assign(({ spawn }) => ({ kept: Boolean(spawn('charge', { input: {} })) })) } },
    /spawns an actor/,
  ],
])('%s parks the saga', async (_, states, message) => {
  const harness = await createSagaHarness([defineTestSaga({ reserving: invokeState('reserve', 'a'), ...states })]);
  await harness.startSaga();
  expect(await harness.waitForCompletion()).toMatchObject({
    status: 'parked',
    diagnosis: { cause: 'machine_threw', message: expect.stringMatching(message) },
  });
});
