import { expect, test } from 'vitest';
import { assign, enqueueActions, raise } from 'xstate';
import { z } from 'zod';
import { createSagaHarness, defineTestSaga, invokeState } from './harness.ts';

const signals = { approve: z.object({ role: z.string() }), next: z.object({}), hold: z.object({}) };
const review = {
  always: { guard: ({ context }) => Object.values(context).every(Boolean), target: 'charging' },
  on: { approve: { actions: assign(({ event }) => ({ [event.role]: true })) } },
};
const charging = invokeState('charge', 'done', { input: {} });

async function restartOrchestrator({ orchestrator }) {
  await orchestrator.stop();
  await orchestrator.start();
}

test.each([
  ['the initial context', { context: { finance: undefined, legal: undefined } }, {}],
  ["the saga's input", {}, { finance: undefined, legal: undefined }],
])('undefined properties of %s survive transitions and a restart', async (_, root, input) => {
  const harness = await createSagaHarness([defineTestSaga({ review, charging }, { signals, root })]);
  await harness.startSaga(input);
  await restartOrchestrator(harness);
  await harness.orchestrator.signal('s', { type: 'approve', role: 'legal' });
  const { state, context } = await harness.getSaga();
  expect(state).toBe('review');
  expect(Object.entries(context)).toEqual([
    ['finance', undefined],
    ['legal', true],
  ]);
  await harness.orchestrator.signal('s', { type: 'approve', role: 'finance' });
  expect((await harness.waitForCompletion()).status).toBe('completed');
});

test('a signal can reset a context property to undefined', async () => {
  const editing = { on: { edit: { actions: assign(({ event }) => event.patch) } } };
  const edit = z.object({ patch: z.object({ approver: z.string().optional() }) });
  const harness = await createSagaHarness([defineTestSaga({ editing }, { signals: { edit } })]);
  await harness.startSaga({ approver: 'ana' });
  await harness.orchestrator.signal('s', { type: 'edit', patch: { approver: undefined } });
  expect((await harness.getSaga()).context).toStrictEqual({ approver: undefined });
});

test('nested undefined properties, shared references, -0 and null prototypes survive a restart', async () => {
  const context = () => {
    const lines = [{ sku: 'a', note: undefined, count: 1 }, { sku: 'b' }];
    return { lines, selected: lines[1], balance: -0, bySku: Object.groupBy(lines, ({ sku }) => sku) };
  };
  const output = ({ context: { lines, selected, balance, bySku } }) => ({
    keys: Object.keys(lines[0]),
    selectedIndex: lines.indexOf(selected),
    isNegativeZero: Object.is(balance, -0),
    hasConstructor: 'constructor' in bySku,
    missing: undefined,
  });
  const harness = await createSagaHarness([
    defineTestSaga({ waiting: { on: { next: 'done' } } }, { signals, root: { context, output } }),
  ]);
  await harness.startSaga();
  await restartOrchestrator(harness);
  await harness.orchestrator.signal('s', { type: 'next' });
  expect((await harness.waitForCompletion()).output).toStrictEqual({
    keys: ['sku', 'note', 'count'],
    selectedIndex: 1,
    isNegativeZero: true,
    hasConstructor: false,
    missing: undefined,
  });
});

test('a delayed event keeps its undefined fields', async () => {
  const waiting = {
    entry: raise({ type: 'due', approver: undefined, level: 2 }, { delay: 1 }),
    on: { due: { target: 'done', actions: assign({ keys: ({ event }) => Object.keys(event) }) } },
  };
  const harness = await createSagaHarness([defineTestSaga({ waiting })]);
  await harness.startSaga();
  expect((await harness.waitForCompletion()).context.keys).toEqual(['type', 'approver', 'level']);
});

test("self.id is the saga's id, and self.send delivers after the events that were raised", async () => {
  const recordType = assign({ types: ({ context, event }) => [...context.types, event.type] });
  const sending = {
    entry: enqueueActions(({ enqueue, self: { send } }) => {
      send({ type: 'sent' });
      enqueue.raise({ type: 'raised' });
    }),
    on: { raised: { actions: recordType }, sent: { target: 'reserving', actions: recordType } },
  };
  const reserving = invokeState('reserve', 'done', { input: ({ self }) => ({ tag: self.id }) });
  const root = { context: ({ self }) => ({ id: self.id, types: [] }) };
  const harness = await createSagaHarness([defineTestSaga({ sending, reserving }, { root })]);
  for (const id of ['order-1', 'order-2']) {
    await harness.startSaga({}, id);
    expect((await harness.waitForCompletion(id)).context).toEqual({ id, types: ['raised', 'sent'] });
    expect(await harness.listEffects(id)).toEqual([`reserve ${id}`]);
  }
});

test.each([
  ['self.stop', ({ self }) => self.stop(), /uses self\.stop, which needs a live actor/],
  ['self.subscribe', ({ self }) => self.subscribe(() => {}), /uses self\.subscribe/],
  ['system.scheduler', ({ system }) => system.scheduler, /uses system\.scheduler/],
  ['self.send in an endless loop', ({ self }) => self.send({ type: 'next' }), /Infinite loop/],
])('%s is refused with an error that names the cause', async (_, collect, message) => {
  const action = enqueueActions(collect);
  const harness = await createSagaHarness([
    defineTestSaga({ running: { entry: action, on: { next: { actions: action } } } }),
  ]);
  await expect(harness.startSaga()).rejects.toThrow(message);
});

test('history states work under a machine id with dots, and after a migration to another machine id', async () => {
  const createSaga = (version) => {
    const states = { first: { on: { next: 'second' } }, second: {}, history: { type: 'history' } };
    const working = { initial: 'first', states, on: { hold: 'held' } };
    const root = { id: `shop.order.v${version}` };
    return defineTestSaga({ working, held: { on: { next: 'working.history' } } }, { signals, version, root });
  };
  const [from, to] = [createSaga(1), createSaga(2)];
  const harness = await createSagaHarness([from, to]);
  await harness.startSaga();
  for (const type of ['next', 'hold', 'next']) await harness.orchestrator.signal('s', { type });
  expect(await harness.getSaga()).toMatchObject({ status: 'running', state: { working: 'second' } });

  await harness.orchestrator.signal('s', { type: 'hold' });
  expect(await harness.orchestrator.migrateSagas({ from, to })).toMatchObject({ migrated: 1 });
  await harness.orchestrator.signal('s', { type: 'next' });
  expect(await harness.getSaga()).toMatchObject({ version: 2, status: 'running', state: { working: 'second' } });
});

test('a migration keeps undefined properties', async () => {
  const root = { context: { finance: undefined, legal: undefined } };
  const [from, to] = [1, 2].map((version) => defineTestSaga({ review, charging }, { signals, root, version }));
  const harness = await createSagaHarness([from, to]);
  await harness.startSaga();
  await harness.orchestrator.migrateSagas({
    from,
    to,
    map: ({ context }) => ({ context: { ...context, tax: undefined } }),
  });
  expect(Object.keys((await harness.getSaga()).context)).toEqual(['finance', 'legal', 'tax']);
});
