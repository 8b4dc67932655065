import { drizzle } from 'drizzle-orm/node-postgres';
import { createOutbox } from 'sagabox';
import { expect, test, vi } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { startService } from '../../helpers/database.ts';
import { createSagaHarness, defineOrderSaga, defineTestSaga, invokeState } from './harness.ts';

const signals = { add: z.object({ n: z.number() }), close: z.object({}), unused: z.object({}) };
const add = { actions: assign({ numbers: ({ context, event }) => [...(context.numbers ?? []), event.n] }) };
const defineCollectorSaga = () =>
  defineTestSaga({ reserving: invokeState('reserve', 'open'), open: { on: { add, close: 'done' } } }, { signals });

test('signals wait, in order, for a state that takes them, and unused ones are recorded in the history', async () => {
  const harness = await createSagaHarness([defineCollectorSaga()]);
  const command = harness.intercept({ is: 'request' });
  await harness.startSaga();
  for (const signal of [
    { type: 'unused' },
    { type: 'add', n: 1 },
    { type: 'add', n: 2 },
    { type: 'close' },
    { type: 'add', n: 3 },
  ]) {
    await harness.orchestrator.signal('s', signal);
  }
  expect((await harness.getSaga()).signals).toHaveLength(5);
  await command.waitForMessages();
  await command.release();
  expect((await harness.waitForCompletion()).context.numbers).toEqual([1, 2]);
  const unused = (await harness.orchestrator.getHistory('s')).filter(({ type }) => type === 'signal_unused');
  expect(unused.map(({ signal }) => signal)).toEqual([{ type: 'unused' }, { type: 'add', n: 3 }]);
});

test('a key is accepted once, on any replica, even after the saga has ended', async () => {
  const harness = await createSagaHarness([defineCollectorSaga()]);
  const replicas = [harness.orchestrator, await startService(harness.createReplica())];
  await harness.startSaga();
  const results = await Promise.all(
    Array.from({ length: 10 }, (_, index) => replicas[index % 2].signal('s', { type: 'add', n: 1 }, { key: 'k' })),
  );
  expect(results.filter(({ duplicate }) => !duplicate)).toHaveLength(1);
  await harness.orchestrator.signal('s', { type: 'close' }, { key: 'end' });
  expect((await harness.waitForCompletion()).context.numbers).toEqual([1]);
  expect(await harness.orchestrator.signal('s', { type: 'close' }, { key: 'end' })).toEqual({ duplicate: true });
  await expect(harness.orchestrator.signal('s', { type: 'close' }, { key: 'new' })).rejects.toMatchObject({
    code: 'saga_ended',
  });
});

test('only a declared, valid signal for a saga that exists is accepted', async () => {
  const harness = await createSagaHarness([defineCollectorSaga()]);
  await harness.startSaga();
  const sendSignal = (signal, id = 's') => harness.orchestrator.signal(id, signal);
  await expect(sendSignal({ type: 'close' }, 'unknown')).rejects.toMatchObject({ code: 'unknown_saga' });
  for (const type of ['other', 'xstate.stop', 'constructor'])
    await expect(sendSignal({ type })).rejects.toMatchObject({ code: 'unknown_signal' });
  await expect(sendSignal({ type: 'add', n: 'one' })).rejects.toMatchObject({ issues: [{ path: 'n' }] });
  await expect(sendSignal(null)).rejects.toThrow(/signal's type/);
  expect(await harness.listHistoryTypes()).not.toContain('signal_received');
});

test("a signal commits or rolls back with the caller's transaction and a rollback frees its key", async () => {
  const saga = defineCollectorSaga();
  const harness = await createSagaHarness([saga]);
  const db = drizzle(harness.pool);
  const command = harness.intercept({ is: 'request' });
  await db.transaction(async (tx) => {
    await harness.orchestrator.startSaga(saga, { id: 's', input: {}, tx });
    await harness.orchestrator.signal('s', { type: 'add', n: 1 }, { tx });
  });
  const rolledBack = db.transaction(async (tx) => {
    await harness.orchestrator.signal('s', { type: 'add', n: 2 }, { key: 'k', tx });
    await command.waitForMessages();
    await command.release();
    tx.rollback();
  });
  await expect(rolledBack).rejects.toThrow('Rollback');
  await db.transaction(async (tx) => {
    await harness.orchestrator.signal('s', { type: 'add', n: 3 }, { key: 'k', tx });
    await harness.orchestrator.signal('s', { type: 'close' }, { tx });
  });
  expect((await harness.waitForCompletion()).context.numbers).toEqual([1, 3]);
});

test('past 1,000 waiting signals, one more is refused', async () => {
  const harness = await createSagaHarness([defineCollectorSaga()]);
  await harness.startSaga();
  // Concurrent signals share a write. One by one, each would read and rewrite the whole queue.
  await Promise.all(Array.from({ length: 999 }, () => harness.orchestrator.signal('s', { type: 'unused' })));
  await drizzle(harness.pool).transaction((tx) => harness.orchestrator.signal('s', { type: 'unused' }, { tx }));
  await expect(harness.orchestrator.signal('s', { type: 'unused' })).rejects.toMatchObject({
    code: 'too_many_signals',
  });
});

test('cancelling compensates, until an irreversible step has run', async () => {
  const harness = await createSagaHarness([
    defineTestSaga(
      {
        reserving: invokeState('reserve', 'waiting'),
        waiting: { on: { close: 'shipping' } },
        shipping: invokeState('ship', 'shipped'),
        shipped: {},
      },
      { signals },
    ),
  ]);
  await harness.startSaga();
  await harness.waitForState({ state: 'waiting' });
  await harness.orchestrator.cancel('s', { reason: 'changed mind' });
  expect(await harness.waitForCompletion()).toMatchObject({ status: 'compensated', failure: { code: 'cancelled' } });
  await harness.orchestrator.cancel('s');
  expect(await harness.listEffects()).toEqual(['reserve', 'undo reserve']);

  await harness.startSaga({}, 'late');
  await harness.orchestrator.signal('late', { type: 'close' });
  await harness.waitForState({ state: 'shipped' }, 'late');
  await expect(harness.orchestrator.cancel('late')).rejects.toMatchObject({ code: 'past_pivot' });
});

test('two replies and a cancel at the same instant are all applied', async () => {
  const createRegion = (src) => ({ initial: 'a', states: { a: invokeState(src, 'b'), b: {} } });
  const harness = await createSagaHarness([
    defineTestSaga({
      all: { type: 'parallel', states: { one: createRegion('reserve'), two: createRegion('charge') } },
    }),
  ]);
  const other = await startService(harness.createReplica());
  const replies = harness.intercept({ is: 'reply', kind: 'run' });
  await harness.startSaga();
  await replies.waitForMessages(2);
  await Promise.all([other.cancel('s'), replies.release()]);
  expect((await harness.waitForCompletion()).status).toBe('compensated');
  expect((await harness.listEffects()).sort()).toEqual(['charge', 'reserve', 'undo charge', 'undo reserve']);
});

test('a topic starts and signals sagas, once for each event, and a bad event becomes a dead letter', async () => {
  const [saga, other] = [defineCollectorSaga(), defineOrderSaga({ name: 'other' })];
  const harness = await createSagaHarness([saga, other]);
  await harness.orchestrator.stop();
  const orchestrator = harness.createReplica();
  orchestrator.on('carts', ({ type, key, data }) => {
    if (type === 'Opened') return { start: saga, id: key, input: data };
    return type === 'Ignored' ? undefined : { signal: { type, ...data }, id: key };
  });
  await startService(orchestrator);
  const outbox = await startService(createOutbox({ name: 'shop', pool: harness.pool, transport: harness.transport }));
  const events = [
    ['Opened', {}],
    ['Ignored', {}],
    ['add', { n: 1 }],
    ['add', { n: 2 }],
  ];
  const publishEvents = (list, key = 's') =>
    drizzle(harness.pool).transaction((tx) =>
      outbox.publish(
        tx,
        list.map(([type, data]) => ({ topic: 'carts', key, type, data })),
      ),
    );
  await publishEvents(events);
  await harness.waitForState({ context: { numbers: [1, 2] } });
  await outbox.republish({ topic: 'carts' });
  await publishEvents([['close', {}]]);
  expect((await orchestrator.waitFor('s')).context.numbers).toEqual([1, 2]);
  await publishEvents([['Opened', { tag: 7 }]], 'bad');
  await expect
    .poll(() => orchestrator.deadLetters.list({ limit: 5 }))
    .toMatchObject([{ reason: expect.stringContaining('tag') }]);
});

test('a cancellation that the last reply overtakes throws', async () => {
  const harness = await createSagaHarness([defineTestSaga({ charging: invokeState('charge', 'done') })]);
  const command = harness.intercept({ command: 'charge' });
  await harness.startSaga();
  await command.waitForMessages();
  const replica = harness.createReplica();
  const { store } = replica.runtime;
  const write = store.write.bind(store);
  vi.spyOn(store, 'write').mockImplementationOnce(async (...args) => {
    await command.release();
    await harness.waitForCompletion();
    return write(...args);
  });
  await expect(replica.cancel('s')).rejects.toMatchObject({ code: 'saga_ended' });
  expect((await harness.getSaga()).status).toBe('completed');
});

test("a signal's schema may describe the whole event, or strictly its other fields", async () => {
  const strictSignals = { add: z.strictObject({ type: z.literal('add'), n: z.number() }), close: z.strictObject({}) };
  const harness = await createSagaHarness([
    defineTestSaga({ open: { on: { add, close: 'done' } } }, { signals: strictSignals }),
  ]);
  await harness.startSaga();
  await expect(harness.orchestrator.signal('s', { type: 'add', n: 'one' })).rejects.toMatchObject({
    issues: [{ path: 'n' }],
  });
  await harness.orchestrator.signal('s', { type: 'add', n: 1 });
  await harness.orchestrator.signal('s', { type: 'close' });
  expect((await harness.waitForCompletion()).context.numbers).toEqual([1]);
});

test('a mailbox message is deleted by its primary key, even under a plan made while the mailbox was empty', async () => {
  const harness = await createSagaHarness([defineCollectorSaga()]);
  await harness.rows('vacuum analyze sagabox_orchestrator.mailbox');
  const [, { rows }] = await harness.pool.query(`set local enable_seqscan = off;
    explain delete from sagabox_orchestrator.mailbox where id = any (array(select 1::int8))`);
  expect(JSON.stringify(rows)).toContain('mailbox_pkey');
});
