import { setTimeout as sleep } from 'node:timers/promises';
import { drizzle } from 'drizzle-orm/node-postgres';
import pg from 'pg';
import { createOutbox, step } from 'sagabox';
import { expect, onTestFinished, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { startService } from '../../helpers/database.ts';
import { createSagaHarness, defineOrderSaga, defineTestSaga, invokeState } from './harness.ts';

const signals = { approve: z.object({}), reject: z.object({}), add: z.object({ n: z.number() }) };
const defineChargeSaga = (options = {}) =>
  defineTestSaga({ charging: { ...invokeState('charge', 'done'), on: { reject: 'failed' } } }, { signals, ...options });
const defineReviewSaga = (review = {}) =>
  defineTestSaga(
    { review: { on: { approve: 'approved', reject: 'rejected' }, ...review }, approved: {}, rejected: {} },
    { signals },
  );

/** Opens a transaction on a connection outside the pool. */
async function beginTransaction(pool: pg.Pool, isolation = 'read committed') {
  const client = new pg.Client(pool.options);
  client.on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`begin isolation level ${isolation}`);
  return client;
}

test.for(['cancel', 'signal'])(
  'a %s with `tx` holds although the last reply arrives before the commit',
  async (call) => {
    const harness = await createSagaHarness([defineChargeSaga()]);
    const reply = harness.intercept({ is: 'reply', kind: 'run' });
    await harness.startSaga();
    await reply.waitForMessages();
    // The replica that receives the reply has the saga in its cache.
    const api = harness.createReplica();
    const tx = await beginTransaction(harness.pool);
    await (call === 'cancel' ? api.cancel('s', { tx }) : api.signal('s', { type: 'reject' }, { tx }));
    await reply.release();
    await sleep(100);
    await tx.query('commit');
    expect((await harness.waitForCompletion()).status).toBe('compensated');
    expect(await harness.listEffects()).toEqual(['charge', 'undo charge']);
  },
);

test('a rollback discards the cancellation, and the reply that waited is applied', async () => {
  const harness = await createSagaHarness([defineChargeSaga()]);
  const reply = harness.intercept({ is: 'reply', kind: 'run' });
  await harness.startSaga();
  await reply.waitForMessages();
  const tx = await beginTransaction(harness.pool);
  await harness.orchestrator.cancel('s', { tx });
  await reply.release();
  await sleep(100);
  await tx.query('rollback');
  expect((await harness.waitForCompletion()).status).toBe('completed');
  expect(await harness.listHistoryTypes()).not.toContain('cancelled');
  expect(await harness.listEffects()).toEqual(['charge']);
});

test('a signal with `tx` takes precedence over a timer that expires before the commit', async () => {
  const harness = await createSagaHarness([defineReviewSaga({ after: { 1000: 'rejected' } })]);
  await harness.startSaga();
  const tx = await beginTransaction(harness.pool);
  await harness.orchestrator.signal('s', { type: 'approve' }, { tx });
  await sleep(1200);
  await tx.query('commit');
  expect((await harness.getSaga()).state).toBe('approved');
});

test('a cancellation with `tx` throws while an irreversible step is in flight', async () => {
  const harness = await createSagaHarness([defineOrderSaga()]);
  const command = harness.intercept({ command: 'ship' });
  await harness.startSaga();
  await command.waitForMessages();
  const cancellation = drizzle(harness.pool).transaction((tx) => harness.orchestrator.cancel('s', { tx }));
  await expect(cancellation).rejects.toMatchObject({ code: 'past_pivot' });
});

test('of two transactions with opposite signals, the second throws', async () => {
  const harness = await createSagaHarness([defineReviewSaga()]);
  await harness.startSaga();
  const [first, second] = [await beginTransaction(harness.pool), await beginTransaction(harness.pool)];
  await harness.orchestrator.signal('s', { type: 'approve' }, { tx: first });
  const rejection = harness.orchestrator.signal('s', { type: 'reject' }, { tx: second }).catch((error) => error);
  await sleep(50);
  await first.query('commit');
  expect(await rejection).toMatchObject({ code: 'signal_not_accepted' });
});

test("an operator's action waits for the transaction, and sees its result", async () => {
  const harness = await createSagaHarness([defineReviewSaga()]);
  await harness.startSaga();
  const { revision } = await harness.getSaga();
  const tx = await beginTransaction(harness.pool);
  await harness.orchestrator.signal('s', { type: 'approve' }, { tx });
  const action = harness.act('abandon', { revision }).catch((error) => error);
  await sleep(100);
  await tx.query('commit');
  expect(await action).toMatchObject({ code: 'stale_revision' });
});

test('a repeatable-read caller whose snapshot is older than the saga gets a serialization failure', async () => {
  const harness = await createSagaHarness([defineReviewSaga()]);
  await harness.startSaga();
  const tx = await beginTransaction(harness.pool, 'repeatable read');
  await tx.query('select 1');
  await harness.orchestrator.signal('s', { type: 'reject' });
  await expect(harness.orchestrator.signal('s', { type: 'approve' }, { tx })).rejects.toMatchObject({ code: '40001' });
});

test('a signal with `tx` throws if a paused saga would discard it, or this process lacks the version', async () => {
  const harness = await createSagaHarness([defineReviewSaga()]);
  await harness.startSaga();
  await harness.act('pause');
  const sendApproval = (orchestrator) =>
    drizzle(harness.pool).transaction((tx) => orchestrator.signal('s', { type: 'approve' }, { tx }));
  await expect(sendApproval(harness.createReplica([defineChargeSaga({ version: 2 })]))).rejects.toMatchObject({
    code: 'version_not_deployed',
  });
  await harness.orchestrator.signal('s', { type: 'reject' });
  await expect(sendApproval(harness.orchestrator)).rejects.toMatchObject({ code: 'signal_not_accepted' });
});

test("concurrent signals in one transaction are each applied once, and the saga's end is counted", async () => {
  const add = { actions: assign({ numbers: ({ context, event }) => [...(context.numbers ?? []), event.n] }) };
  const saga = defineTestSaga({ open: { on: { add, approve: 'done' } } }, { signals });
  const harness = await createSagaHarness([saga]);
  await drizzle(harness.pool).transaction(async (tx) => {
    await harness.orchestrator.startSaga(saga, { id: 's', input: {}, tx });
    await Promise.all(
      [1, 2, 2, 3].map((n) => harness.orchestrator.signal('s', { type: 'add', n }, { key: `k${n}`, tx })),
    );
    await harness.orchestrator.signal('s', { type: 'approve' }, { tx });
  });
  expect((await harness.waitForCompletion()).context.numbers).toEqual([1, 2, 3]);
  await expect
    .poll(() => harness.orchestrator.metrics.metrics())
    .toMatch(/saga_duration_seconds_count.*"completed".* 1/);
});

test('a transaction that holds more sagas than the pool has connections delays no other saga', async () => {
  const harness = await createSagaHarness([defineChargeSaga({ exclusiveKey: ({ tag }) => tag })]);
  await startService(harness.createReplica());
  const ids = Array.from({ length: 30 }, (_, index) => `held-${index}`);
  const replies = harness.intercept({ is: 'reply', kind: 'run' });
  await Promise.all(ids.map((id) => harness.startSaga({}, id)));
  await harness.startSaga({ tag: 'account' }, 'key-holder');
  await harness.startSaga({ tag: 'account' }, 'key-waiter');
  await replies.waitForMessages(ids.length + 1);
  const tx = await beginTransaction(harness.pool);
  for (const id of [...ids, 'key-waiter']) await harness.orchestrator.cancel(id, { tx });
  await replies.release();
  expect(await harness.startSaga({}, 'held-0')).toMatchObject({ created: false });
  expect((await harness.waitForCompletion('key-holder')).status).toBe('completed');
  await harness.startSaga({ tag: 'other account' });
  expect((await harness.waitForCompletion()).status).toBe('completed');
  const lockWaitQuery = `select from pg_stat_activity where datname = current_database() and wait_event = 'transactionid'`;
  expect(await harness.rows(lockWaitQuery)).toEqual([]);
  await tx.query('rollback');
  for (const id of [...ids, 'key-waiter']) expect((await harness.waitForCompletion(id)).status).toBe('completed');
});

test("a topic trigger for a locked saga is retried, and sees the result of the caller's transaction", async () => {
  const harness = await createSagaHarness([defineReviewSaga()]);
  await harness.startSaga();
  await harness.startSaga({}, 'other');
  await harness.orchestrator.stop();
  const orchestrator = await startService(
    harness.createReplica().on('reviews', ({ key }) => ({ signal: { type: 'reject' }, id: key })),
  );
  const outbox = await startService(createOutbox({ name: 'shop', pool: harness.pool, transport: harness.transport }));
  const tx = await beginTransaction(harness.pool);
  await orchestrator.signal('s', { type: 'approve' }, { tx });
  const events = ['s', 'other'].map((key) => ({ topic: 'reviews', key, type: 'Rejected', data: {} }));
  await drizzle(harness.pool).transaction((publishTx) => outbox.publish(publishTx, events));
  await expect.poll(() => orchestrator.getSaga('other')).toMatchObject({ state: 'rejected' });
  await sleep(600);
  await tx.query('commit');
  await expect
    .poll(() => orchestrator.deadLetters.list({ limit: 5 }))
    .toMatchObject([{ reason: expect.stringContaining('did not accept the signal "reject"') }]);
  expect((await orchestrator.getSaga('s')).state).toBe('approved');
});

test("a cancellation with a handler's `tx` takes precedence over that handler's own reply", async () => {
  const harness = await createSagaHarness([defineChargeSaga()]);
  harness.hooks.charge = (_input, { sagaId, tx }) => harness.orchestrator.cancel(sagaId, { tx });
  await harness.startSaga();
  expect((await harness.waitForCompletion()).status).toBe('compensated');
  expect(await harness.listEffects()).toEqual(['charge', 'undo charge']);
});

test('a signal with `tx` throws if it is queued behind an input that may leave the state', async () => {
  const guard = () => {
    throw new Error('broken');
  };
  const review = { on: { approve: 'done', reject: 'failed', add: { guard, target: 'failed' } } };
  const harness = await createSagaHarness([defineTestSaga({ review }, { signals, exclusiveKey: () => 'account' })]);
  await harness.startSaga();
  await harness.waitForState({ state: 'review' });
  await harness.orchestrator.signal('s', { type: 'add', n: 1 });
  await harness.startSaga({}, 'key-waiter');
  await harness.orchestrator.signal('key-waiter', { type: 'reject' });
  expect((await harness.getSaga()).status).toBe('parked');
  for (const id of ['s', 'key-waiter']) {
    const approval = drizzle(harness.pool).transaction((tx) =>
      harness.orchestrator.signal(id, { type: 'approve' }, { tx }),
    );
    await expect(approval).rejects.toMatchObject({ code: 'signal_not_accepted' });
  }
});

test('an early signal with tx throws only if a waiting signal could leave a state that takes it', async () => {
  const states = {
    reserving: invokeState('reserve', 'review'),
    review: { on: { comment: {}, approve: 'packing', reject: 'failed' } },
    packing: { on: { ship: 'done' } },
  };
  const signals = Object.fromEntries(['comment', 'approve', 'reject', 'ship'].map((type) => [type, z.object({})]));
  const harness = await createSagaHarness([defineTestSaga(states, { signals })]);
  const sendSignal = (type: string) =>
    drizzle(harness.pool).transaction((tx) => harness.orchestrator.signal('s', { type }, { tx }));
  const command = harness.intercept({ is: 'request' });
  await harness.startSaga();
  for (const type of ['comment', 'comment', 'approve', 'ship']) await sendSignal(type);
  for (const type of ['reject', 'approve', 'comment'])
    await expect(sendSignal(type)).rejects.toThrow(/"approve" is already waiting/);
  await command.waitForMessages();
  await command.release();
  expect((await harness.waitForCompletion()).status).toBe('completed');
  const history = await harness.orchestrator.getHistory('s');
  expect(history.filter(({ type }) => type === 'signal_unused')).toEqual([]);
});

test.for([
  ['a saga without children', defineReviewSaga],
  [
    'a parent saga',
    () =>
      defineTestSaga(
        { calling: invokeState('child', 'done') },
        { name: 'parent', actors: { child: step(defineReviewSaga()) } },
      ),
  ],
])('an action on %s fails once the lock has been held for sagaLockMs', async ([, defineLockedSaga]) => {
  const harness = await createSagaHarness([defineLockedSaga()], { orchestrator: { timeouts: { sagaLockMs: 200 } } });
  await harness.startSaga();
  const tx = await beginTransaction(harness.pool);
  await tx.query("select from sagabox_orchestrator.sagas where id = 's' for update");
  await expect(harness.act('pause')).rejects.toMatchObject({ code: 'database_timeout' });
  await tx.query('rollback');
  expect((await harness.getSaga()).paused).toBe(false);
});
