// Promises 7 to 10 of docs/reliability.md. The others are in guarantees.test.ts.
import { createOutbox, Rejection, step } from 'sagabox';
import { describe, expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { startService } from '../../helpers/database.ts';
import { createSagaHarness, defineOrderSaga, defineTestSaga, invokeState, ship } from './harness.ts';

const signals = { leave: z.object({}) };
const sendLeaveSignal = (harness) => harness.orchestrator.signal('s', { type: 'leave' });
const throwError = () => {
  throw new Error('handler failed');
};

describe('7. undo runs in reverse order of completion', () => {
  const createRegion = (src) => ({ initial: 'a', states: { a: invokeState(src, 'b'), b: { type: 'final' } } });

  test('unsettled steps first, then by completion and not by start', async () => {
    const states = { one: createRegion('reserve'), two: createRegion('charge'), three: createRegion('label') };
    const harness = await createSagaHarness([
      defineTestSaga({ all: { type: 'parallel', states, on: { leave: 'failed' } } }, { signals }),
    ]);
    const [reserving, labelling] = [
      { command: 'reserve', kind: 'run' },
      { command: 'label', kind: 'run' },
    ].map(harness.intercept);
    await harness.startSaga();
    await harness.waitForState({ steps: [{}, { status: 'succeeded' }, {}] });
    await reserving.waitForMessages();
    await reserving.release();
    await harness.waitForState({ steps: [{ status: 'succeeded' }, {}, {}] });
    const reply = harness.intercept({ is: 'reply', kind: 'run' });
    await labelling.waitForMessages();
    await labelling.release();
    await reply.waitForMessages();
    await sendLeaveSignal(harness);
    await harness.waitForCompletion();
    expect(await harness.listEffects()).toEqual([
      'charge',
      'reserve',
      'label',
      'undo label',
      'undo reserve',
      'undo charge',
    ]);
  });

  test('a refund that keeps failing parks the saga, and retry finishes it after the fix', async () => {
    const harness = await createSagaHarness([defineOrderSaga()]);
    harness.hooks['undo charge'] = throwError;
    await harness.startSaga({ reject: ['ship'] });
    expect(await harness.waitForCompletion()).toMatchObject({
      status: 'parked',
      diagnosis: { cause: 'undo_failed', subject: 'payment', message: expect.stringContaining('handler failed') },
    });
    expect(await harness.listEffects()).toEqual(['reserve', 'charge']);
    harness.hooks['undo charge'] = undefined;
    await harness.act('retry');
    expect((await harness.waitForCompletion()).status).toBe('compensated');
    expect(await harness.listEffects()).toEqual(['reserve', 'charge', 'undo charge', 'undo reserve']);
  });
});

describe('8. an irreversible step is a pivot', () => {
  const sagaWithPivot = defineTestSaga(
    {
      reserving: invokeState('reserve', 'shipping'),
      shipping: { ...invokeState('ship', 'done'), on: { leave: 'failed' } },
    },
    { signals },
  );

  test('nothing is undone until the fence answers, and "not run" lets compensation continue', async () => {
    const harness = await createSagaHarness([sagaWithPivot]);
    const [command, fence] = [
      { command: 'ship', kind: 'run' },
      { is: 'request', kind: 'fence' },
    ].map(harness.intercept);
    await harness.startSaga();
    await command.waitForMessages();
    await sendLeaveSignal(harness);
    await fence.waitForMessages();
    expect(await harness.getSaga()).toMatchObject({
      status: 'compensating',
      steps: [{ status: 'succeeded' }, { status: 'fencing' }],
    });
    await fence.release();
    expect((await harness.waitForCompletion()).status).toBe('compensated');
    await command.release();
    expect(await harness.listEffects()).toEqual(['reserve', 'undo reserve']);
  });

  test('"ran" parks, and compensating then needs force and names what remains', async () => {
    const harness = await createSagaHarness([sagaWithPivot]);
    let reply;
    harness.hooks.ship = () => {
      reply = harness.intercept({ is: 'reply', kind: 'run' });
    };
    await harness.startSaga();
    await expect.poll(() => reply?.intercepted.length).toBe(1);
    await sendLeaveSignal(harness);
    expect(await harness.waitForCompletion()).toMatchObject({
      status: 'parked',
      diagnosis: { cause: 'irreversible_step_ran' },
    });
    await expect(harness.act('compensate')).rejects.toMatchObject({
      code: 'past_pivot',
      message: expect.stringContaining('"ship"'),
    });
    expect((await harness.act('compensate', { force: true })).remaining).toMatchObject([{ name: 'ship' }]);
    const saga = await harness.waitForCompletion();
    expect(saga).toMatchObject({ status: 'compensated', remaining: [saga.steps[1].id] });
    expect(await harness.listEffects()).toEqual(['reserve', 'ship', 'undo reserve']);
  });

  test('on its own timeout the fence comes first, so "ran" reaches onDone', async () => {
    const harness = await createSagaHarness([
      defineTestSaga({ shipping: invokeState('ship', 'done') }, { actors: { ship: step(ship, { timeoutMs: 100 }) } }),
    ]);
    const [reply, fence] = [
      { is: 'reply', kind: 'run' },
      { is: 'request', kind: 'fence' },
    ].map(harness.intercept);
    await harness.startSaga();
    await Promise.all([reply.waitForMessages(), fence.waitForMessages()]);
    await fence.release();
    expect((await harness.waitForCompletion()).status).toBe('completed');
  });

  test('an external attempt of unknown outcome parks', async () => {
    const harness = await createSagaHarness([defineOrderSaga()], { external: [ship] });
    harness.hooks.ship = throwError;
    await harness.startSaga();
    expect(await harness.waitForCompletion()).toMatchObject({
      status: 'parked',
      diagnosis: { cause: 'outcome_unknown' },
    });
    expect(await harness.listEffects()).toEqual(['reserve', 'charge']);
  });

  test('a failure after it parks, and retry runs the step again under its identity', async () => {
    const harness = await createSagaHarness([
      defineTestSaga({
        shipping: invokeState('ship', 'charging'),
        charging: invokeState('charge', 'done', { onError: 'failed' }),
      }),
    ]);
    harness.hooks.charge = () => Promise.reject(new Rejection('declined'));
    await harness.startSaga();
    const parked = await harness.waitForCompletion();
    expect(parked).toMatchObject({ status: 'parked', state: 'charging', diagnosis: { cause: 'failed_after_pivot' } });
    harness.hooks.charge = undefined;
    await harness.act('retry');
    expect(await harness.waitForCompletion()).toMatchObject({
      status: 'completed',
      steps: [{}, { id: parked.steps[1].id }],
    });
    expect(await harness.listEffects()).toEqual(['ship', 'charge']);
  });
});

describe('9. a purged step is never treated as one that did not run', () => {
  const shortRetention = { participant: { retentionMs: 1000 } };
  const waitForPurge = (harness) =>
    expect.poll(() => harness.rows('select from sagabox_inventory.processed_steps')).toEqual([]);

  test('a purged successful step can be undone', async () => {
    const harness = await createSagaHarness(
      [
        defineTestSaga(
          { reserving: invokeState('reserve', 'waiting'), waiting: { on: { leave: 'failed' } } },
          { signals },
        ),
      ],
      shortRetention,
    );
    let output;
    harness.hooks['undo reserve'] = (_, context) => {
      output = context.output;
    };
    await harness.startSaga();
    await harness.waitForState({ state: 'waiting' });
    await waitForPurge(harness);
    await sendLeaveSignal(harness);
    expect((await harness.waitForCompletion()).status).toBe('compensated');
    expect([await harness.listEffects(), output]).toEqual([['reserve', 'undo reserve'], { by: 'reserve' }]);
  });

  test('a purged step of unknown outcome parks, and is neither run again nor undone', async () => {
    const harness = await createSagaHarness(
      [defineTestSaga({ reserving: { ...invokeState('reserve', 'done'), on: { leave: 'failed' } } }, { signals })],
      shortRetention,
    );
    const reply = harness.intercept({ is: 'reply', outcome: 'succeeded' });
    await harness.startSaga({}, 'resent');
    await harness.startSaga();
    await reply.waitForMessages(2);
    await waitForPurge(harness);
    await sendLeaveSignal(harness);
    await harness.act('retry', {}, 'resent');
    for (const id of ['s', 'resent'])
      expect(await harness.waitForCompletion(id)).toMatchObject({
        status: 'parked',
        diagnosis: { cause: 'forgotten' },
      });
    expect(await harness.listEffects()).toEqual(['reserve', 'reserve']);
  });
});

describe('10. nothing is dropped silently', () => {
  test('a throw in machine code parks that saga alone, with its last good state and the input kept', async () => {
    let isBroken = true;
    const actions = assign(({ context, event }) => {
      context.tag = 'mutated';
      if (isBroken && context.shouldThrow) throw new Error('cannot add');
      return { tag: 'b', receipt: event.output.by };
    });
    const harness = await createSagaHarness([
      defineTestSaga({
        reserving: invokeState('reserve', { target: 'charging', actions }),
        charging: invokeState('charge', 'done'),
      }),
    ]);
    await Promise.all([harness.startSaga({ tag: 'a', shouldThrow: true }), harness.startSaga({ tag: 'a' }, 'other')]);
    expect((await harness.waitForCompletion('other')).status).toBe('completed');
    expect(await harness.waitForCompletion()).toMatchObject({
      status: 'parked',
      state: 'reserving',
      context: { tag: 'a' },
      diagnosis: { cause: 'machine_threw', message: expect.stringContaining('cannot add') },
    });
    await harness.orchestrator.stop();
    isBroken = false;
    const replica = await startService(harness.createReplica());
    await replica.act('s', { action: 'retry', by: 'on-call', reason: 'fixed' });
    expect(await replica.waitFor('s')).toMatchObject({ status: 'completed', context: { receipt: 'reserve a' } });
    expect(await harness.listEffects('s')).toEqual(['reserve a', 'charge b']);
  });

  test('a reply that cannot be read, or is for no saga, becomes a dead letter', async () => {
    const harness = await createSagaHarness([defineOrderSaga()]);
    const publisher = await startService(
      createOutbox({ name: 'publisher', pool: harness.pool, transport: harness.transport }),
    );
    const client = await harness.pool.connect();
    await client.query('begin');
    for (const data of [
      { unknownField: true },
      { kind: 'run', sagaId: 'unknown', stepId: 'x', round: 0, outcome: 'succeeded' },
    ]) {
      await publisher.publish(client, { topic: 'sagabox.orchestrator.replies', key: 's', type: 'sagabox.reply', data });
    }
    await client.query('commit');
    client.release();
    await harness.startSaga();
    expect((await harness.waitForCompletion()).status).toBe('completed');
    await expect.poll(() => harness.orchestrator.deadLetters.count()).toBe(2);
  });
});
