import { fanOut, step } from 'sagabox';
import { describe, expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { startService } from '../../helpers/database.ts';
import { createSagaHarness, defineTestSaga, invokeState } from './harness.ts';

const signals = { go: z.object({}) };
const defineChildSaga = (options = {}) =>
  defineTestSaga(
    { reserving: invokeState('reserve', 'labelling'), labelling: invokeState('label', 'done') },
    { name: 'child', root: { output: () => ({ packed: true }) }, ...options },
  );
const defineParentSaga = (actor, options = {}) =>
  defineTestSaga(
    {
      packing: invokeState('pack', { target: 'charging', actions: assign({ result: ({ event }) => event.output }) }),
      charging: invokeState('charge', 'done'),
    },
    { actors: { pack: actor }, ...options },
  );

describe('child sagas', () => {
  test('a child is a step, and returns its output', async () => {
    const harness = await createSagaHarness([defineParentSaga(step(defineChildSaga()))]);
    await harness.startSaga();
    const saga = await harness.waitForCompletion();
    expect(saga).toMatchObject({ status: 'completed', context: { result: { packed: true } } });
    expect(await harness.getSaga(saga.steps[0].childId)).toMatchObject({
      saga: 'child',
      status: 'completed',
      parentId: 's',
    });
  });

  test('a completed child is undone with its parent, though past its own retention', async () => {
    const harness = await createSagaHarness([defineParentSaga(step(defineChildSaga()))], {
      orchestrator: { retentionMs: 100 },
    });
    const charging = harness.intercept({ command: 'charge' });
    await harness.startSaga({ reject: ['charge'] });
    await charging.waitForMessages();
    const { childId } = (await harness.getSaga()).steps[0];
    // A saga that ends after the child, and is purged, shows that the purge has skipped the child.
    await harness.orchestrator.startSaga(harness.orchestrator.runtime.catalog.getLatest('child'), {
      id: 'marker',
      input: { tag: 'm' },
    });
    await expect.poll(() => harness.getSaga('marker')).toBeUndefined();
    expect((await harness.getSaga(childId)).status).toBe('completed');
    const completion = harness.waitForCompletion();
    await charging.release();
    expect((await completion).status).toBe('compensated');
    expect(await harness.listEffects(childId)).toEqual(['reserve', 'label', 'undo label', 'undo reserve']);
    await expect.poll(() => harness.getSaga(childId)).toBeUndefined();
  });

  test('a child that fails, or cannot start, fails its step', async () => {
    const harness = await createSagaHarness([
      defineParentSaga(step(defineChildSaga({ input: z.looseObject({ ok: z.boolean() }) }))),
    ]);
    await harness.startSaga({ ok: true, reject: ['label'] });
    await harness.startSaga({}, 'invalid');
    expect((await harness.waitForCompletion()).failure).toMatchObject({
      code: 'child_failed',
      details: { failure: { code: 'refused' } },
    });
    expect((await harness.waitForCompletion('invalid')).failure).toMatchObject({
      code: 'child_failed',
      details: { failure: { code: 'invalid_input' } },
    });
    expect(await harness.listEffects()).toEqual(['reserve', 'undo reserve']);
  });

  test('cancelling a parent cancels each running child of a fan-out', async () => {
    const waitingChild = defineTestSaga(
      { reserving: invokeState('reserve', 'waiting'), waiting: {} },
      { name: 'child' },
    );
    const harness = await createSagaHarness([
      defineTestSaga(
        { all: invokeState('all', 'done', { input: () => [{ tag: 'a' }, { tag: 'b' }] }) },
        { actors: { all: fanOut(waitingChild) } },
      ),
    ]);
    await harness.startSaga();
    await expect.poll(() => harness.listEffects()).toHaveLength(2);
    expect((await harness.getSaga()).diagnosis.cause).toBe('waiting_for_child');
    await harness.orchestrator.cancel('s');
    expect((await harness.waitForCompletion()).status).toBe('compensated');
    expect((await harness.listEffects()).sort()).toEqual([
      'reserve a',
      'reserve b',
      'undo reserve a',
      'undo reserve b',
    ]);
  });

  test("a child with an irreversible step is its parent's pivot", async () => {
    const harness = await createSagaHarness([
      defineParentSaga(step(defineTestSaga({ shipping: invokeState('ship', 'done') }, { name: 'child' }))),
    ]);
    await harness.startSaga({ reject: ['charge'] });
    expect(await harness.waitForCompletion()).toMatchObject({
      status: 'parked',
      diagnosis: { cause: 'failed_after_pivot' },
    });
  });
});

describe('exclusive keys', () => {
  const exclusiveKey = (input) => input.account;

  test('sagas with one key run one at a time, in order, on any replica', async () => {
    const saga = defineTestSaga(
      { reserving: invokeState('reserve', 'charging'), charging: invokeState('charge', 'done') },
      { exclusiveKey },
    );
    const harness = await createSagaHarness([saga]);
    const replicas = [harness.orchestrator, await startService(harness.createReplica())];
    const tags = ['1', '2', '3', '4', '5', '6'];
    for (const [index, tag] of tags.entries()) {
      await replicas[index % 2].startSaga(saga, { id: tag, input: { account: 'x', tag, reject: ['charge 3'] } });
    }
    await harness.waitForCompletion('6');
    expect(await harness.listEffects()).toEqual(
      tags.flatMap((tag) => [`reserve ${tag}`, tag === '3' ? 'undo reserve 3' : `charge ${tag}`]),
    );
    expect(await harness.rows('select from sagabox_orchestrator.locks')).toEqual([]);
  });

  test('a waiter can be signalled or cancelled, and other keys do not wait', async () => {
    const harness = await createSagaHarness([
      defineTestSaga({ waiting: { on: { go: 'done' } } }, { exclusiveKey, signals }),
    ]);
    for (const id of ['holder', 'cancelled', 'next']) await harness.startSaga({ account: 'x' }, id);
    await harness.startSaga({ account: 'y' }, 'other');
    await harness.waitForState({ state: 'waiting' }, 'other');
    await harness.orchestrator.signal('next', { type: 'go' });
    await harness.orchestrator.cancel('cancelled');
    expect((await harness.waitForCompletion('cancelled')).status).toBe('compensated');
    expect(await harness.getSaga('next')).toMatchObject({
      status: 'running',
      state: null,
      diagnosis: { cause: 'waiting_for_lock' },
    });
    await harness.act('abandon', {}, 'holder');
    expect((await harness.waitForCompletion('next')).status).toBe('completed');
  });

  test('a start that commits late does not become a second holder', async () => {
    const saga = defineTestSaga({ waiting: { on: { go: 'done' } } }, { exclusiveKey, signals });
    const harness = await createSagaHarness([saga]);
    const client = await harness.pool.connect();
    await client.query('begin');
    await harness.orchestrator.startSaga(saga, { id: 'slow', input: { account: 'x' }, tx: client });
    await harness.startSaga({ account: 'x' }, 'quick');
    await harness.waitForState({ state: 'waiting' }, 'quick');
    await client.query('commit');
    client.release();
    await expect.poll(() => harness.rows('select from sagabox_orchestrator.lock_checks')).toEqual([]);
    expect(await harness.rows('select saga_id from sagabox_orchestrator.locks where held')).toEqual([
      { saga_id: 'quick' },
    ]);
    await harness.orchestrator.signal('quick', { type: 'go' });
    await harness.waitForState({ state: 'waiting' }, 'slow');
  });

  test("a child does not wait for its parent's key", async () => {
    const harness = await createSagaHarness([
      defineParentSaga(step(defineChildSaga({ exclusiveKey })), { exclusiveKey }),
    ]);
    await harness.startSaga({ account: 'x' });
    expect((await harness.waitForCompletion()).status).toBe('completed');
  });
});

test('a child that never started, and that an operator resolved as done, parks its parent when it has to be undone', async () => {
  const child = defineChildSaga();
  const saga = defineTestSaga(
    {
      shipping: invokeState('ship', 'packing'),
      packing: { ...invokeState('pack', 'done'), on: { go: 'repacking' } },
      repacking: invokeState('repack', 'waiting'),
      waiting: { on: { go: 'done' } },
    },
    { signals, actors: { pack: step(child), repack: step(child, { timeoutMs: 1 }) } },
  );
  const harness = await createSagaHarness([saga]);
  const label = harness.intercept({ command: 'label' });
  await harness.startSaga();
  await label.waitForMessages();
  // The second child waits for the first one's undo, and times out.
  await harness.orchestrator.signal('s', { type: 'go' });
  await harness.waitForState({ diagnosis: { cause: 'failed_after_pivot' } });
  await label.release();
  const stepId = (await harness.getSaga()).steps[2].id;
  await harness.act('resolve-step', { stepId, outcome: 'done', output: { packed: true } });
  await harness.act('compensate', { force: true });
  await harness.waitForState({ status: 'parked', diagnosis: { cause: 'undo_failed', stepId } });
  expect((await harness.getSaga()).steps[2]).toMatchObject({
    childId: undefined,
    error: { code: 'child_never_started' },
  });
  await harness.act('resolve-step', { stepId, outcome: 'done' });
  expect((await harness.waitForCompletion()).status).toBe('compensated');
});
