// Promises 1 to 6 of docs/reliability.md. The others are in guarantees-compensation.test.ts.
import { failedWith, Rejection, step } from 'sagabox';
import { describe, expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { createLatch } from '../../helpers/latch.ts';
import { charge, createSagaHarness, defineOrderSaga, defineTestSaga, invokeState, reserve } from './harness.ts';

const signals = { leave: z.object({}) };
const sendLeaveSignal = (harness) => harness.orchestrator.signal('s', { type: 'leave' });
const assignError = assign({ error: ({ event }) => event.error });
const throwError = () => {
  throw new Error('handler failed');
};

describe('1. all or nothing', () => {
  test('no end is reported while the outcome of a step is unknown', async () => {
    const harness = await createSagaHarness([
      defineTestSaga({ charging: { ...invokeState('charge', 'done'), on: { leave: 'done' } } }, { signals }),
    ]);
    const reply = harness.intercept({ is: 'reply', kind: 'run' });
    const undo = harness.intercept({ is: 'request', kind: 'undo' });
    await harness.startSaga();
    await reply.waitForMessages();
    await sendLeaveSignal(harness);
    await undo.waitForMessages();
    await reply.release();
    expect(await harness.getSaga()).toMatchObject({ state: 'done', status: 'running' });
    await undo.release();
    expect((await harness.waitForCompletion()).status).toBe('completed');
    expect(await harness.listEffects()).toEqual(['charge', 'undo charge']);
  });
});

describe('2. a step has one identity', () => {
  test('lost commands, replies and undos are sent again, and take effect once', async () => {
    const harness = await createSagaHarness([defineOrderSaga({ resendAfterMs: 50 })]);
    const interceptors = [
      { is: 'request', command: 'reserve', kind: 'run' },
      { is: 'reply', outcome: 'succeeded' },
      { is: 'request', kind: 'undo' },
    ].map(harness.intercept);
    await harness.startSaga({ reject: ['charge'] });
    for (const interceptor of interceptors) {
      await interceptor.waitForMessages(2);
      interceptor.stopIntercepting();
    }
    expect((await harness.waitForCompletion()).status).toBe('compensated');
    const requests = harness.observedMessages.filter(({ command }) => command === 'reserve');
    expect(new Set(requests.map(({ stepId, issuedAt }) => `${stepId} ${issuedAt}`)).size).toBe(1);
    for (const interceptor of interceptors) await interceptor.release();
    expect(await harness.listEffects()).toEqual(['reserve', 'undo reserve']);
  });
});

describe('3. failures have kinds', () => {
  const saga = defineTestSaga({
    charging: invokeState('charge', 'done', {
      input: ({ context }) => context.send ?? context,
      onError: { target: 'failed', actions: assignError },
    }),
  });

  test('a rejection rolls back and is not retried', async () => {
    const harness = await createSagaHarness([saga]);
    let runCount = 0;
    harness.hooks.charge = async (_, { client }) => {
      runCount++;
      await client.query("insert into effects (what) values ('half')");
      throw new Rejection('declined', { reason: 'funds' });
    };
    await harness.startSaga();
    expect((await harness.waitForCompletion()).context.error).toEqual({
      code: 'declined',
      details: { reason: 'funds' },
    });
    expect([runCount, await harness.listEffects()]).toEqual([1, []]);
  });

  test('any other throw is retried, reported, and fails as retries_exhausted', async () => {
    const harness = await createSagaHarness([saga]);
    harness.hooks.charge = throwError;
    await harness.startSaga();
    expect((await harness.waitForCompletion()).context.error.code).toBe('retries_exhausted');
    expect(harness.observedMessages).toContainEqual(
      expect.objectContaining({ outcome: 'retrying', message: 'handler failed' }),
    );
  });

  test('invalid input gets a failure reply', async () => {
    const harness = await createSagaHarness([saga]);
    await harness.startSaga({ send: { tag: 7 } });
    expect((await harness.waitForCompletion()).context.error.code).toBe('invalid_input');
  });

  test("an output that fails the orchestrator's copy of the contract waits, and is undone on cancellation", async () => {
    const stricterCharge = { ...charge, output: z.object({ id: z.string() }) };
    const harness = await createSagaHarness([
      defineTestSaga({ charging: invokeState('charge', 'done') }, { actors: { charge: step(stricterCharge) } }),
    ]);
    await harness.startSaga();
    await harness.waitForState({ status: 'running', diagnosis: { cause: 'contract_mismatch' } });
    await harness.orchestrator.cancel('s');
    expect((await harness.waitForCompletion()).status).toBe('compensated');
    expect(await harness.listEffects()).toEqual(['charge', 'undo charge']);
  });

  test('an onError whose guard is false still compensates', async () => {
    const onError = { guard: failedWith(charge, 'timeout'), target: 'done' };
    const harness = await createSagaHarness([
      defineTestSaga({
        reserving: invokeState('reserve', 'charging'),
        charging: invokeState('charge', 'done', { onError }),
      }),
    ]);
    await harness.startSaga({ reject: ['charge'] });
    expect(await harness.waitForCompletion()).toMatchObject({
      status: 'compensated',
      state: 'charging',
      failure: { code: 'refused' },
    });
    expect(await harness.listEffects()).toEqual(['reserve', 'undo reserve']);
  });
});

describe('4. a missing reply is not a failure', () => {
  test('a charge whose reply is delayed past its timeout is refunded', async () => {
    const harness = await createSagaHarness([
      defineOrderSaga({ actors: { charge: step(charge, { timeoutMs: 300 }) } }),
    ]);
    const undo = harness.intercept({ is: 'request', kind: 'undo', command: 'charge' });
    const charged = createLatch();
    let reply;
    harness.hooks.charge = () => {
      reply = harness.intercept({ is: 'reply', kind: 'run' });
      charged.open();
    };
    await harness.startSaga();
    await charged.opened;
    await Promise.all([reply.waitForMessages(), undo.waitForMessages()]);
    await undo.release();
    expect(await harness.waitForCompletion()).toMatchObject({ status: 'compensated', failure: { code: 'timeout' } });
    await reply.release();
    await expect.poll(async () => (await harness.listHistoryTypes()).at(-1)).toBe('late_reply');
    expect(await harness.listEffects()).toEqual(['reserve', 'charge', 'undo charge', 'undo reserve']);
  });

  test('a new command waits for the undo at its participant, and others do not', async () => {
    const regions = {
      again: { initial: 'a', states: { a: invokeState('reserve', 'b'), b: { type: 'final' } } },
      other: { initial: 'a', states: { a: invokeState('charge', 'b'), b: { type: 'final' } } },
    };
    const harness = await createSagaHarness([
      defineTestSaga(
        {
          first: { ...invokeState('reserve', 'done'), on: { leave: 'second' } },
          second: { type: 'parallel', states: regions, onDone: 'done' },
        },
        { signals },
      ),
    ]);
    const reply = harness.intercept({ is: 'reply', kind: 'run' });
    const undo = harness.intercept({ is: 'request', kind: 'undo' });
    await harness.startSaga();
    await reply.waitForMessages();
    reply.stopIntercepting();
    await sendLeaveSignal(harness);
    await harness.waitForState({ steps: [{ status: 'undoing' }, { status: 'queued' }, { status: 'succeeded' }] });
    await undo.waitForMessages();
    await undo.release();
    expect((await harness.waitForCompletion()).status).toBe('completed');
    expect(await harness.listEffects()).toEqual(['reserve', 'charge', 'undo reserve', 'reserve']);
  });
});

describe('5. an undo fences its step', () => {
  test('a release that overtakes its reserve releases nothing, and the reserve is refused', async () => {
    const harness = await createSagaHarness([
      defineOrderSaga({ actors: { reserve: step(reserve, { timeoutMs: 50 }) } }),
    ]);
    const command = harness.intercept({ is: 'request', kind: 'run' });
    await harness.startSaga();
    expect(await harness.waitForCompletion()).toMatchObject({ status: 'compensated', steps: [{ status: 'dropped' }] });
    await command.release();
    await expect
      .poll(() => harness.observedMessages.filter(({ is, kind }) => is === 'reply' && kind === 'run'))
      .toMatchObject([{ outcome: 'not_run' }]);
    expect(await harness.listEffects()).toEqual([]);
  });
});

describe('6. an external attempt of unknown outcome may have taken effect', () => {
  test('an attempt of unknown outcome is undone, though the next was rejected and onError went on', async () => {
    const harness = await createSagaHarness(
      [
        defineTestSaga({
          charging: invokeState('charge', 'done', { onError: 'reserving' }),
          reserving: invokeState('reserve', 'done'),
        }),
      ],
      { external: [charge] },
    );
    let attempts = 0;
    harness.hooks.charge = async () => {
      if (++attempts > 1) throw new Rejection('declined');
      await harness.rows("insert into effects (what) values ('charge')");
      throw new Error('the response was lost');
    };
    await harness.startSaga();
    expect((await harness.waitForCompletion()).status).toBe('completed');
    expect((await harness.listEffects()).sort()).toEqual(['charge', 'reserve', 'undo charge']);
  });
});
