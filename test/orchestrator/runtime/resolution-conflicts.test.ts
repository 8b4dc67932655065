import { step } from 'sagabox';
import { expect, test } from 'vitest';
import { startService } from '../../helpers/database.ts';
import { createSupportHarness, createThrowingHandler } from '../support/harness.ts';
import { charge, defineOrderSaga, defineTestSaga, invokeState } from './harness.ts';

const CAUSE = 'resolution_conflict';
const createConflict = (pattern) => ({
  diagnosis: { cause: CAUSE, stuck: true, action: 'clear-conflict', message: expect.stringMatching(pattern) },
});
const createSaga = (command, onError?) =>
  defineTestSaga({ running: invokeState(command, 'done', onError && { onError }) });
const countLateReplies = async (harness) =>
  (await harness.listHistoryTypes()).filter((type) => type === 'late_reply').length;

/** Starts a saga whose only step has run. The participant's replies are intercepted. */
async function startWithInterceptedReplies(saga, options?) {
  const harness = await createSupportHarness([saga], options);
  const replies = harness.intercept({ is: 'reply' });
  await harness.startSaga();
  await replies.waitForMessages();
  return { harness, replies, stepId: replies.intercepted[0].body.stepId };
}

test.each([
  ['manual', /"charge" was resolved as done.*a different output.*twice/],
  ['charge', /"charge" was resolved as done.*the same output.*only the reply was late/],
])('a step that was resolved as done with output %s and also ran is stuck until cleared', async (by, pattern) => {
  const { harness, replies, stepId } = await startWithInterceptedReplies(createSaga('charge'));
  await harness.act('resolve-step', { stepId, outcome: 'done', output: { by } });
  await replies.waitForMessages(2);
  await replies.intercepted[0].deliver();
  await harness.waitForState({ status: 'completed', actions: ['clear-conflict'], ...createConflict(pattern) });
  expect(await harness.api.get('/api/sagas/s')).toMatchObject({
    stuck: true,
    diagnosis: { stepId, subject: 'payment' },
  });
  expect(await harness.api.listSagaIds('stuck=true')).toEqual(['s']);
  expect(JSON.stringify(await harness.api.get('/api/stuck'))).toContain(CAUSE);
  expect(await (await harness.api.fetchRaw('/metrics')).text()).toMatch(
    /sagabox_sagas_stuck\{cause="resolution_conflict".*\} 1/,
  );

  const path = '/api/sagas/s/actions/clear-conflict';
  expect((await harness.api.post(path, {})).status).toBe(400);
  expect((await harness.api.post(path, { dryRun: true })).body).toMatchObject({ saga: { stuck: false }, commands: [] });
  expect(await harness.api.listSagaIds(`cause=${CAUSE}`)).toEqual(['s']);
  expect((await harness.api.post(path, { reason: 'Refunded' })).body.history).toMatchObject([
    { type: 'operator', action: 'clear-conflict', by: 'on-call', reason: 'Refunded' },
    { type: 'conflict_closed', stepId },
  ]);

  await replies.intercepted[1].deliver();
  await expect.poll(() => countLateReplies(harness)).toBe(2);
  expect(await harness.api.listSagaIds('stuck=true')).toEqual([]);
  expect((await harness.api.post(path, { reason: 'Again' })).body.code).toBe('illegal_action');
});

test('a step without an effect opens no conflict', async () => {
  const { harness, replies, stepId } = await startWithInterceptedReplies(createSaga('quote'));
  await harness.act('resolve-step', { stepId, outcome: 'done', output: { by: 'manual' } });
  await replies.release();
  await expect.poll(() => countLateReplies(harness)).toBe(2);
  expect(await harness.getSaga()).toMatchObject({ diagnosis: null, actions: [] });
});

test('a live saga continues with an open conflict', async () => {
  const { harness, replies, stepId } = await startWithInterceptedReplies(defineOrderSaga());
  await harness.act('pause');
  await harness.act('resolve-step', { stepId, outcome: 'done', output: { by: 'manual' } });
  await replies.release();
  await harness.waitForState({ paused: true, ...createConflict(/"reserve"/) });
  await harness.act('resume');
  expect(await harness.waitForCompletion()).toMatchObject({ status: 'completed', ...createConflict(/"reserve"/) });
});

test.each([
  ['compensated', undefined],
  ['completed', 'done'],
])('an irreversible step that was resolved as failed and ran is a conflict in a %s saga', async (status, onError) => {
  const { harness, replies, stepId } = await startWithInterceptedReplies(createSaga('ship', onError));
  await harness.act('resolve-step', { stepId, outcome: 'failed' });
  await replies.release();
  await harness.waitForState({ status, ...createConflict(/"ship" was resolved as failed.*remains/) });
});

test.each([
  ['compensated', undefined],
  ['completed', 'done'],
])('a step that was resolved as failed and whose undo fails is a conflict in a %s saga', async (status, onError) => {
  const { harness, replies, stepId } = await startWithInterceptedReplies(createSaga('charge', onError));
  harness.hooks['undo charge'] = createThrowingHandler('The gateway is down');
  await harness.act('resolve-step', { stepId, outcome: 'failed' });
  replies.stopIntercepting();
  await harness.waitForState({ status, ...createConflict(/"charge" was resolved as failed.*not undone/) });
});

test.each([
  ['in order', [0, 1]],
  ['in reverse order', [1, 0]],
])('a step that was resolved as failed and is undone leaves no conflict, with replies %s', async (_, indexes) => {
  const { harness, replies, stepId } = await startWithInterceptedReplies(createSaga('charge'));
  await harness.act('resolve-step', { stepId, outcome: 'failed' });
  await replies.waitForMessages(2);
  for (const [deliveredCount, index] of indexes.entries()) {
    await replies.intercepted[index].deliver();
    await expect.poll(() => countLateReplies(harness)).toBe(deliveredCount + 1);
  }
  expect(await harness.getSaga()).toMatchObject({ status: 'compensated', diagnosis: null });
});

test.each([
  ['done', /undone twice/],
  ['failed', /resolved as failed, but payment then reported that it undid/],
])('an undo that was resolved as %s and also ran is a conflict', async (outcome, pattern) => {
  const harness = await createSupportHarness([defineOrderSaga()]);
  const replies = harness.intercept({ is: 'reply', kind: 'undo' });
  await harness.startSaga({ reject: ['ship'] });
  await replies.waitForMessages();
  await harness.act('resolve-step', { stepId: replies.intercepted[0].body.stepId, outcome });
  await replies.release();
  await harness.waitForState({ status: 'compensated', ...createConflict(pattern) });
});

test('an external undo that succeeds after its close is a conflict', async () => {
  const harness = await createSupportHarness([defineOrderSaga()], { external: [charge] });
  const [entered, released] = [Promise.withResolvers(), Promise.withResolvers()];
  harness.hooks['undo charge'] = () => {
    entered.resolve();
    return released.promise;
  };
  await harness.startSaga({ reject: ['ship'] });
  await entered.promise;
  await harness.act('resolve-step', { stepId: (await harness.getSaga()).steps[1].id, outcome: 'done' });
  await expect.poll(() => countLateReplies(harness)).toBe(1);
  released.resolve();
  await harness.waitForState(createConflict(/undone twice/));
});

test('an undo that arrives after its close opens no conflict', async () => {
  const harness = await createSupportHarness([defineOrderSaga()]);
  const requests = harness.intercept({ is: 'request', kind: 'undo', command: 'charge' });
  await harness.startSaga({ reject: ['ship'] });
  await requests.waitForMessages();
  await harness.act('resolve-step', { stepId: requests.intercepted[0].body.stepId, outcome: 'done' });
  await expect.poll(() => countLateReplies(harness)).toBe(1);
  await requests.release();
  await expect.poll(() => countLateReplies(harness)).toBe(2);
  expect(await harness.waitForCompletion()).toMatchObject({ status: 'compensated', diagnosis: null });
});

test.each(['child', 'parent'])(
  "after a resolution in the %s, a child's conflict is listed on the child and prevents the family's purge",
  async (resolvedSaga) => {
    const child = defineTestSaga({ charging: invokeState('charge', 'done') }, { name: 'child' });
    const parent = defineTestSaga({ paying: invokeState('pay', 'done') }, { actors: { pay: step(child) } });
    const { harness, replies, stepId } = await startWithInterceptedReplies(parent);
    const { childId } = (await harness.getSaga()).steps[0];
    if (resolvedSaga === 'parent') await harness.act('resolve-step', { stepId: childId, outcome: 'done' });
    else await harness.act('resolve-step', { stepId, outcome: 'done', output: { by: 'manual' } }, childId);
    await replies.waitForMessages(2);
    await replies.release();
    await harness.waitForState(createConflict(/"charge"/), childId);
    expect(await harness.waitForCompletion()).toMatchObject({ status: 'completed', diagnosis: null });
    expect(await harness.api.listSagaIds('stuck=true')).toEqual([childId]);

    await harness.startSaga({}, 'unrelated');
    await harness.waitForCompletion('unrelated');
    await harness.orchestrator.stop();
    const replica = await startService(harness.createReplica(undefined, { retentionMs: 1 }));
    const listIds = async () =>
      (await harness.rows('select id from sagabox_orchestrator.sagas')).map(({ id }) => id).sort();
    await expect.poll(listIds).toEqual(['s', childId].sort());
    await replica.act(childId, { action: 'clear-conflict', by: 'on-call', reason: 'Refunded' });
    await expect.poll(listIds).toEqual([]);
  },
);
