import { describe, expect, test } from 'vitest';
import { defineChildSaga, listNames, nestSaga, previewAndAct } from './family-harness.ts';
import { createSagaHarness, invokeState } from './harness.ts';

describe.each([0, 1])('a step in flight at depth %i', (depth) => {
  /** Starts a saga whose only step is `command`, and intercepts that step's messages of the type `is`. */
  const startInterceptedStep = async (command, is) => {
    const leaf = defineChildSaga({ first: invokeState(command, 'done') });
    const harness = await createSagaHarness([depth === 0 ? leaf : nestSaga(leaf, depth)]);
    const interceptor = harness.intercept({ is });
    await harness.startSaga();
    await interceptor.waitForMessages();
    return { harness, interceptor };
  };

  test('`remaining` drops the step when a late reply says that it never ran', async () => {
    const { harness, interceptor } = await startInterceptedStep('charge', 'request');
    expect(listNames((await previewAndAct(harness, 'abandon')).remaining)).toEqual(['charge']);
    await interceptor.waitForMessages(2);
    await interceptor.intercepted.find(({ body }) => body.kind === 'fence').deliver();
    await harness.waitForState({ status: 'abandoned', remaining: [] });
  });

  test('`remaining` keeps the step when a late reply says that it ran', async () => {
    const { harness, interceptor } = await startInterceptedStep('charge', 'reply');
    const [{ stepId, sagaId }] = (await harness.act('abandon')).remaining;
    await interceptor.release();
    await harness.waitForState({ status: 'abandoned', steps: [{ status: 'succeeded' }] }, sagaId);
    expect((await harness.getSaga()).remaining).toEqual([stepId]);
    expect(await harness.listEffects()).toEqual(['charge']);
  });

  test('`remaining` drops the step when its undo, which was in flight, completes', async () => {
    const { harness, interceptor } = await startInterceptedStep('charge', 'reply');
    await harness.act('compensate');
    await interceptor.waitForMessages(2);
    expect((await harness.act('abandon')).inFlight).toMatchObject([{ name: 'charge', kind: 'undo' }]);
    await interceptor.release();
    await harness.waitForState({ status: 'abandoned', remaining: [] });
  });

  test('compensate needs force if the step is irreversible, and then does not park', async () => {
    const { harness, interceptor } = await startInterceptedStep('ship', 'reply');
    await expect(harness.act('compensate')).rejects.toMatchObject({ code: 'past_pivot' });
    await expect(harness.orchestrator.cancel('s')).rejects.toMatchObject({ code: 'past_pivot' });
    const { remaining } = await previewAndAct(harness, 'compensate', { force: true });
    expect(listNames(remaining)).toEqual(['ship']);
    await interceptor.release();
    expect(await harness.waitForCompletion()).toMatchObject({ status: 'compensated', remainingSteps: remaining });
    expect(await harness.listHistoryTypes()).not.toContain('parked');
  });

  test('pause names the step as in flight', async () => {
    const { harness } = await startInterceptedStep('charge', 'request');
    const { inFlight } = await previewAndAct(harness, 'pause');
    expect(inFlight).toMatchObject([{ name: 'charge', kind: 'run' }]);
    expect((await harness.getSaga()).inFlight).toEqual(inFlight);
  });
});
