import { describe, expect, test } from 'vitest';
import {
  defineChildSaga,
  listEffectNames,
  listNames,
  nestSaga,
  previewAndAct,
  waitForLeaves,
  waitForSignal,
} from './family-harness.ts';
import { createSagaHarness, defineTestSaga, invokeState } from './harness.ts';

describe.each([
  { shape: 'a child', depth: 1, items: undefined },
  { shape: 'a grandchild', depth: 2, items: undefined },
  { shape: 'a fan-out of children with grandchildren', depth: 2, items: ['a', 'b'] },
])('an action on the parent of $shape', ({ depth, items }) => {
  const count = items?.length ?? 1;
  const repeatPerLeaf = (...names) => names.flatMap((name) => Array(count).fill(name)).sort();
  const startFamily = async (states, input = {}) => {
    const harness = await createSagaHarness([nestSaga(defineChildSaga(states), depth, items)]);
    await harness.startSaga(input);
    return { harness, leafIds: await waitForLeaves(harness, count) };
  };
  const chargeThenWait = (next, states = {}) => ({
    charging: invokeState('charge', 'waiting'),
    waiting: waitForSignal(next),
    ...states,
  });

  test("abandon undoes nothing, and lists the descendants' effects", async () => {
    const { harness, leafIds } = await startFamily(chargeThenWait('done'));
    const { commands, remaining } = await previewAndAct(harness, 'abandon');
    expect(commands).toEqual([]);
    expect(remaining).toEqual(leafIds.map((sagaId) => ({ sagaId, stepId: `${sagaId}-1`, name: 'charge' })));
    expect(await harness.waitForCompletion()).toMatchObject({
      remaining: remaining.map(({ stepId }) => stepId),
      remainingSteps: remaining,
    });
    expect(await harness.rows('select distinct status from sagabox_orchestrator.sagas')).toEqual([
      { status: 'abandoned' },
    ]);
    expect(await listEffectNames(harness)).toEqual(repeatPerLeaf('charge'));
  });

  test('compensate needs force after a pivot in a descendant, and then finishes', async () => {
    const { harness } = await startFamily({
      charging: invokeState('charge', 'shipping'),
      shipping: invokeState('ship', 'waiting'),
      waiting: waitForSignal('done'),
    });
    const refusal = { code: 'past_pivot', message: expect.stringContaining('"ship"') };
    await expect(harness.act('compensate')).rejects.toMatchObject(refusal);
    await expect(harness.orchestrator.cancel('s')).rejects.toMatchObject(refusal);
    await expect(
      harness.act('resolve-step', { stepId: (await harness.getSaga()).steps[0].id, outcome: 'failed' }),
    ).rejects.toMatchObject(refusal);
    const { remaining } = await previewAndAct(harness, 'compensate', { force: true });
    expect(listNames(remaining)).toEqual(repeatPerLeaf('ship'));
    expect(await harness.waitForCompletion()).toMatchObject({ status: 'compensated', remainingSteps: remaining });
    expect(await listEffectNames(harness)).toEqual(repeatPerLeaf('charge', 'ship', 'undo charge'));
  });

  test.each(['compensate', 'cancel'])(
    '%s stops a descendant whose irreversible step is still ahead',
    async (method) => {
      const { harness } = await startFamily(chargeThenWait('shipping', { shipping: invokeState('ship', 'done') }));
      await (method === 'cancel' ? harness.orchestrator.cancel('s') : previewAndAct(harness, 'compensate'));
      expect(await harness.waitForCompletion()).toMatchObject({ status: 'compensated', remaining: [] });
      expect(await listEffectNames(harness)).toEqual(repeatPerLeaf('charge', 'undo charge'));
    },
  );

  test("resolving the child's step as done keeps its effects until the parent compensates", async () => {
    const { harness } = await startFamily(chargeThenWait('done'), { reject: ['label'] });
    for (const { id } of (await harness.getSaga()).steps) {
      const { commands } = await previewAndAct(harness, 'resolve-step', { stepId: id, outcome: 'done' });
      expect(commands).toEqual([]);
    }
    await waitForLeaves(harness, count, `status = 'abandoned'`);
    expect(await listEffectNames(harness)).toEqual(repeatPerLeaf('charge'));
    await harness.orchestrator.signal('s', { type: 'go' });
    expect(await harness.waitForCompletion()).toMatchObject({ status: 'compensated', remaining: [] });
    expect(await listEffectNames(harness)).toEqual(repeatPerLeaf('charge', 'undo charge'));
  });

  test('pause holds descendants, and resume leaves their own pause in place', async () => {
    const { harness, leafIds } = await startFamily({
      waiting: waitForSignal('charging'),
      charging: invokeState('charge', 'done'),
    });
    await previewAndAct(harness, 'pause');
    for (const id of leafIds) {
      await harness.orchestrator.signal(id, { type: 'go' });
      expect(await harness.getSaga(id)).toMatchObject({ paused: true, pausedBy: ['s'], steps: [] });
    }
    await expect(harness.act('resume', {}, leafIds[0])).rejects.toThrow('paused by its ancestor "s"');
    await harness.act('pause', {}, leafIds[0]);
    const { commands } = await previewAndAct(harness, 'resume');
    expect(commands).toHaveLength(count - 1);
    expect(await harness.getSaga(leafIds[0])).toMatchObject({ paused: true, pausedBy: [], steps: [] });
    expect((await harness.getSaga()).diagnosis.descendant).toEqual({ sagaId: leafIds[0], cause: 'paused' });
    await harness.act('resume', {}, leafIds[0]);
    await harness.waitForState({ state: 'waiting' });
    expect(await listEffectNames(harness)).toEqual(repeatPerLeaf('charge'));
  });

  test('compensating a paused parent undoes its descendants without advancing them', async () => {
    const { harness, leafIds } = await startFamily(
      chargeThenWait('reserving', { reserving: invokeState('reserve', 'done') }),
    );
    await harness.act('pause');
    for (const id of leafIds) await harness.orchestrator.signal(id, { type: 'go' });
    await previewAndAct(harness, 'compensate');
    expect((await harness.waitForCompletion()).status).toBe('compensated');
    expect(await listEffectNames(harness)).toEqual(repeatPerLeaf('charge', 'undo charge'));
  });

  test('retry reaches a parked descendant, whose cause the diagnosis names', async () => {
    const { harness, leafIds } = await startFamily(chargeThenWait('failed'));
    await expect(harness.act('retry')).rejects.toMatchObject({ code: 'illegal_action' });
    harness.hooks['undo charge'] = () => Promise.reject(new Error('The gateway is down'));
    for (const id of leafIds) await harness.orchestrator.signal(id, { type: 'go' });
    await waitForLeaves(harness, count, `status = 'parked'`);
    expect((await harness.getSaga()).diagnosis).toMatchObject({
      cause: 'waiting_for_child',
      message: expect.stringContaining('The gateway is down'),
      action: 'retry',
      descendant: { sagaId: leafIds[0], cause: 'undo_failed' },
    });
    delete harness.hooks['undo charge'];
    const { commands } = await previewAndAct(harness, 'retry');
    expect(commands.map(({ kind, command }) => `${kind} ${command}`)).toEqual(repeatPerLeaf('undo charge'));
    expect((await harness.waitForCompletion()).status).toBe('compensated');
  });
});

test('a child whose start is still in the mailbox starts paused, and sends nothing', async () => {
  const harness = await createSagaHarness([nestSaga(defineChildSaga({ charging: invokeState('charge', 'done') }), 2)]);
  await harness.orchestrator.stop();
  const orchestrator = harness.createReplica();
  await orchestrator.startSaga(orchestrator.runtime.catalog.getLatest('job'), { id: 's', input: {} });
  const act = (action) => orchestrator.act('s', { action, by: 'on-call', reason: 'a test' });
  expect(await act('pause')).toMatchObject({ commands: [], inFlight: [] });
  expect((await act('resume')).commands.map(({ command }) => command)).toEqual(['child', 'charge']);
  await orchestrator.stop();
});

test('a compensate that races with a child either is refused or leaves nothing', async () => {
  const child = defineChildSaga({ waiting: waitForSignal('shipping'), shipping: invokeState('ship', 'done') });
  const harness = await createSagaHarness([nestSaga(child, 1)]);
  const ids = Array.from({ length: 12 }, (_, index) => `s${index}`);
  for (const id of ids) await harness.startSaga({}, id);
  await waitForLeaves(harness, ids.length);
  for (const id of ids) {
    const { childId } = (await harness.getSaga(id)).steps[0];
    const [action] = await Promise.allSettled([
      harness.act('compensate', {}, id),
      harness.orchestrator.signal(childId, { type: 'go' }),
    ]);
    if (action.status === 'rejected') {
      expect(action.reason.code).toBe('past_pivot');
    } else {
      expect(await harness.waitForCompletion(id)).toMatchObject({ status: 'compensated', remaining: [] });
      expect(await harness.listEffects(childId)).toEqual([]);
    }
  }
});

test("resolving a running child's step as failed undoes the child", async () => {
  const harness = await createSagaHarness([
    nestSaga(defineChildSaga({ charging: invokeState('charge', 'waiting'), waiting: {} }), 2),
  ]);
  await harness.startSaga();
  await waitForLeaves(harness, 1);
  await previewAndAct(harness, 'resolve-step', { stepId: (await harness.getSaga()).steps[0].id, outcome: 'failed' });
  await harness.waitForState({ status: 'compensated', remaining: [] });
  expect(await harness.listEffects()).toEqual(['charge', 'undo charge']);
});

test('a forced compensation names all the effects of a child that completed with an irreversible step', async () => {
  const child = defineChildSaga({ charging: invokeState('charge', 'shipping'), shipping: invokeState('ship', 'done') });
  const harness = await createSagaHarness([nestSaga(child, 1)]);
  await harness.startSaga();
  await harness.waitForState({ state: 'waiting' });
  const { remaining } = await previewAndAct(harness, 'compensate', { force: true });
  expect(listNames(remaining)).toEqual(['charge', 'ship']);
  expect(await harness.waitForCompletion()).toMatchObject({ status: 'compensated', remainingSteps: remaining });
});

test('retry is refused when no retry can unpark the saga', async () => {
  const harness = await createSagaHarness([defineTestSaga({ shipping: invokeState('ship', 'failed') })]);
  await harness.startSaga();
  expect((await harness.waitForCompletion()).actions).toEqual(['compensate', 'pause', 'abandon']);
  await expect(harness.act('retry')).rejects.toMatchObject({ code: 'illegal_action' });
});

test("a cancel in the caller's transaction commits or rolls back for the whole family", async () => {
  const child = defineChildSaga({
    charging: invokeState('charge', 'waiting'),
    waiting: waitForSignal('shipping'),
    shipping: invokeState('ship', 'done'),
  });
  const harness = await createSagaHarness([nestSaga(child, 2)]);
  await harness.startSaga();
  const [leafId] = await waitForLeaves(harness, 1);
  const cancelInTransaction = async (endStatement) => {
    const client = await harness.pool.connect();
    try {
      await client.query('begin');
      await harness.orchestrator.cancel('s', { tx: client });
      await client.query(endStatement);
    } finally {
      client.release();
    }
  };
  await cancelInTransaction('rollback');
  expect([(await harness.getSaga()).status, (await harness.getSaga(leafId)).status]).toEqual(['running', 'running']);
  await cancelInTransaction('commit');
  expect(await harness.waitForCompletion()).toMatchObject({ status: 'compensated', remaining: [] });
  expect(await harness.listEffects()).toEqual(['charge', 'undo charge']);
});
