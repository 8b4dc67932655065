import * as sagabox from 'sagabox';
import { beforeAll, expect, test, vi } from 'vitest';
import { createDeployment, definePayment, defineSequence } from './contract-harness.ts';

let secondCopy;
beforeAll(async () => {
  vi.resetModules();
  secondCopy = await import('sagabox');
  expect(secondCopy.Rejection).not.toBe(sagabox.Rejection);
});

test.each(['handle', 'handleExternal', 'handleBatch'])(
  'a Rejection from a second copy of the package is recognised by %s',
  async (handlerKind) => {
    const deployment = await createDeployment();
    const run = vi.fn(() => {
      const rejection = new secondCopy.Rejection('declined');
      if (handlerKind === 'handleBatch') return [rejection];
      throw rejection;
    });
    await deployment.startParticipant(definePayment(), { run }, handlerKind);
    const saga = defineSequence([definePayment()]);
    const orchestrator = await deployment.startOrchestrator(saga);
    await orchestrator.startSaga(saga, { id: 's', input: {} });
    expect((await orchestrator.waitFor('s')).context.error).toEqual({ code: 'declined' });
    expect(run).toHaveBeenCalledOnce();
  },
);

test('instanceof holds across copies, and only for the right class', () => {
  const conflict = new secondCopy.VersionConflict('account-1', 1, 2);
  expect(conflict instanceof sagabox.VersionConflict).toBe(true);
  expect(conflict instanceof sagabox.SagaboxError).toBe(true);
  expect(new secondCopy.SagaboxError('code', 'message') instanceof sagabox.VersionConflict).toBe(false);
  class Declined extends sagabox.Rejection {}
  expect(new Declined('declined') instanceof secondCopy.Rejection).toBe(true);
  expect(new secondCopy.Rejection('other') instanceof Declined).toBe(false);
  expect(Object.assign(new Error('code'), { name: 'Rejection' }) instanceof sagabox.Rejection).toBe(false);
});
