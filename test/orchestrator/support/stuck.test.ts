import { step } from 'sagabox';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { startService } from '../../helpers/database.ts';
import { defineOrderSaga, defineTestSaga, invokeState } from '../runtime/harness.ts';
import { createSupportHarness, createThrowingHandler, serveSupportApi } from './harness.ts';

const listStuckGroups = async (api) =>
  (await api.get('/api/stuck')).items.map(({ cause, subject, count }) => `${count} ${cause} ${subject}`).sort();

test('sagas with one cause form one group, and a bulk retry continues across replicas', async () => {
  const saga = defineTestSaga({ shipping: invokeState('ship', 'charging'), charging: invokeState('charge', 'done') });
  const { api, hooks, startSaga, waitForCompletion, listEffects, createReplica } = await createSupportHarness([saga]);
  hooks.charge = createThrowingHandler('the gateway is down');
  const ids = ['a', 'b', 'c', 'd', 'e'];
  for (const id of ids) await startSaga({}, id);
  await expect.poll(() => listStuckGroups(api)).toEqual(['5 failed_after_pivot payment']);
  expect((await api.get('/api/stuck')).items[0]).toMatchObject({ action: 'retry', sample: ['a', 'b', 'c'] });
  hooks.charge = undefined;

  const filter = { cause: 'failed_after_pivot', subject: 'payment' };
  const compensatePreview = (await api.post('/api/bulk/compensate', { filter, dryRun: true })).body;
  expect(compensatePreview).toMatchObject({ total: 5, done: 0, failures: ids.map(() => ({ code: 'past_pivot' })) });
  const preview = await api.post('/api/sagas/a/actions/retry', { dryRun: true });
  expect(preview.body).toMatchObject({ saga: { status: 'running' }, commands: [{ command: 'charge' }] });
  expect(await api.listSagaIds('status=parked')).toHaveLength(5);

  const replicas = [api, await serveSupportApi(await startService(createReplica()))];
  const progress = [];
  for (let cursor: string | undefined; cursor !== null;) {
    const { body } = await replicas[progress.length % 2].post('/api/bulk/retry', {
      filter,
      reason: 'fixed',
      limit: 2,
      cursor,
    });
    progress.push(`${body.done}/${body.total}`);
    cursor = body.nextCursor;
  }
  expect(progress).toEqual(['2/5', '4/5', '5/5']);
  for (const id of ids)
    expect([(await waitForCompletion(id)).status, await listEffects(id)]).toEqual(['completed', ['ship', 'charge']]);
  expect((await api.get('/api/sagas/c/history')).items).toContainEqual(
    expect.objectContaining({ type: 'operator', action: 'retry', by: 'on-call', reason: 'fixed' }),
  );
  expect(await listStuckGroups(api)).toEqual([]);
});

test("a diagnosis names the child or the key's holder, and a saga that waits for a signal is not stuck", async () => {
  const child = defineTestSaga({ charging: invokeState('charge', 'done') }, { name: 'pay', stuckAfterMs: 0 });
  const parent = defineTestSaga(
    { paying: invokeState('pay', 'waiting'), waiting: { on: { go: 'done' } } },
    { actors: { pay: step(child) }, exclusiveKey: () => 'k', stuckAfterMs: 0, signals: { go: z.object({}) } },
  );
  const { api, intercept, startSaga, waitForState } = await createSupportHarness([parent]);
  const request = intercept({ is: 'request', command: 'charge' });
  await startSaga({}, 'first');
  await startSaga({}, 'second');
  await request.waitForMessages();
  await expect
    .poll(() => listStuckGroups(api))
    .toEqual(['1 no_reply payment', '1 waiting_for_child saga:pay', '1 waiting_for_lock job']);
  expect((await api.get('/api/sagas/second')).diagnosis.relatedId).toBe('first');
  const { relatedId } = (await api.get('/api/sagas/first')).diagnosis;
  expect(await api.listSagaIds('subject=payment')).toEqual([relatedId]);

  const { stepId } = (await api.get(`/api/sagas/${relatedId}`)).diagnosis;
  const resolveStep = (output) =>
    api.post(`/api/sagas/${relatedId}/actions/resolve-step`, { reason: 'by phone', stepId, outcome: 'done', output });
  expect(await resolveStep({ by: 1 })).toMatchObject({ status: 400, body: { issues: [{ path: 'by' }] } });
  expect((await resolveStep({ by: 'hand' })).body.saga.status).toBe('completed');
  await waitForState({ state: 'waiting' }, 'first');
  expect(await api.listSagaIds('stuck=true')).toEqual(['second']);
});

test('a request that is still in the outbox is distinguished from one that got no reply', async () => {
  const { api, startSaga, createReplica, waitForCompletion } = await createSupportHarness(
    [defineOrderSaga({ stuckAfterMs: 0 })],
    {
      orchestrator: { outbox: { relay: false } },
    },
  );
  await startSaga();
  await expect.poll(() => listStuckGroups(api), { interval: 200 }).toEqual(['1 not_published orchestrator']);
  expect((await api.get('/api/sagas/s')).diagnosis.cause).toBe('not_published');
  expect([await api.listSagaIds('cause=not_published'), await api.listSagaIds('cause=no_reply')]).toEqual([['s'], []]);
  expect([await api.listSagaIds('subject=orchestrator'), await api.listSagaIds('subject=inventory')]).toEqual([
    ['s'],
    [],
  ]);
  await startService(createReplica(undefined, { outbox: {} }));
  expect((await waitForCompletion()).status).toBe('completed');
});

test('a version that no replica runs is stuck, and its data is withheld where the version is missing', async () => {
  const defineVersion = (version) =>
    defineTestSaga(
      { waiting: { on: { go: 'done' } } },
      { version, keys: ({ tag }) => ({ tag }), signals: { go: z.object({}) } },
    );
  const { orchestrator, startSaga, createReplica } = await createSupportHarness([defineVersion(1)]);
  await startSaga({ tag: 'private' });
  const api = await serveSupportApi(await startService(createReplica([defineVersion(2)])));
  expect(await listStuckGroups(api)).toEqual([]);
  await orchestrator.stop();
  await expect.poll(() => listStuckGroups(api)).toEqual(['1 version_not_deployed job v1']);
  expect(await api.listSagaIds('stuck=true')).toEqual(['s']);
  expect(await api.listSagaIds('stuck=false')).toEqual([]);
  expect((await api.get('/api/overview')).stuck).toBe(1);
  expect(await api.get('/api/sagas/s')).toMatchObject({ withheld: true, diagnosis: { cause: 'version_not_deployed' } });
  for (const path of ['', '/s', '/s/history'])
    expect((await api.call(`/api/sagas${path}`)).text).not.toContain('private');
  const bulkResponse = await api.post('/api/bulk/compensate', {
    filter: { cause: 'version_not_deployed' },
    reason: 'retired',
  });
  expect(bulkResponse.body).toMatchObject({ done: 1, failed: 0 });
});
