import { once } from 'node:events';
import { drizzle } from 'drizzle-orm/node-postgres';
import express from 'express';
import { createOutbox, type Saga } from 'sagabox';
import { supportApi } from 'sagabox/support';
import { describe, expect, onTestFinished, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { startService } from '../../helpers/database.ts';
import { createSagaHarness, defineTestSaga, invokeState } from './harness.ts';

const signals = { approve: z.object({}), reject: z.object({}), edit: z.object({}) };
const notAccepted = { code: 'signal_not_accepted' };
const reviewStates = {
  review: { on: { approve: 'paying', reject: 'rejected' } },
  rejected: { on: { edit: 'review' } },
  paying: invokeState('charge', 'done'),
};

async function createSignalHarness(sagas: Saga[]) {
  const harness = await createSagaHarness(sagas);
  const sendSignal = (type: string, options = {}, id = 's') => harness.orchestrator.signal(id, { type }, options);
  const sendSignals = async (...types: string[]) => {
    for (const type of types) await sendSignal(type);
  };
  const listUnusedSignals = async (id = 's') =>
    (await harness.orchestrator.getHistory(id)).filter(({ type }) => type === 'signal_unused');
  return { ...harness, sendSignal, sendSignals, listUnusedSignals };
}

test('a late approval throws, keeps its key free, and does not pay a later round', async () => {
  const harness = await createSignalHarness([defineTestSaga(reviewStates, { signals })]);
  await harness.startSaga();
  await harness.sendSignal('reject');
  await expect(harness.sendSignal('approve', { key: 'k' })).rejects.toMatchObject(notAccepted);
  await expect(harness.sendSignal('approve', { key: 'k' })).rejects.toMatchObject(notAccepted);
  await harness.sendSignal('edit');
  expect(await harness.getSaga()).toMatchObject({ state: 'review', signals: [] });
  expect(await harness.sendSignal('approve', { key: 'k' })).toEqual({ duplicate: false });
  expect((await harness.waitForCompletion()).status).toBe('completed');
});

test('the second of two early approvals does not pass a second gate', async () => {
  const states = {
    reserving: invokeState('reserve', 'first'),
    first: { on: { approve: 'second' } },
    second: { on: { approve: 'done' } },
  };
  const harness = await createSignalHarness([defineTestSaga(states, { signals })]);
  const command = harness.intercept({ is: 'request' });
  await harness.startSaga();
  await harness.sendSignals('approve', 'approve');
  await command.waitForMessages();
  await command.release();
  await harness.waitForState({ state: 'second', signals: [] });
  expect(await harness.listUnusedSignals()).toMatchObject([{ signal: { type: 'approve' } }]);
});

test('an approval queued behind a rejection, while paused or waiting for an exclusive key, is discarded', async () => {
  const harness = await createSignalHarness([defineTestSaga(reviewStates, { signals, exclusiveKey: () => 'account' })]);
  await harness.startSaga();
  await harness.waitForState({ state: 'review' });
  await harness.startSaga({}, 'next');
  await harness.act('pause');
  for (const id of ['s', 'next'])
    for (const type of ['reject', 'edit', 'approve']) await harness.sendSignal(type, {}, id);
  await harness.act('resume');
  expect(await harness.getSaga()).toMatchObject({ state: 'review', signals: [] });
  await harness.orchestrator.cancel('s');
  await harness.waitForState({ state: 'review', signals: [] }, 'next');
  expect(await harness.listEffects()).toEqual([]);
});

describe('a queued approval is discarded when the saga leaves', () => {
  const cases = {
    'by re-entry': { review: { on: { approve: 'done', edit: { target: 'review', reenter: true } } } },
    'and returns in one step': {
      review: { on: { approve: 'done', edit: 'checking' } },
      checking: { always: 'review' },
    },
    'a nested state': {
      review: { initial: 'a', states: { a: { on: { approve: '#done', edit: 'b' } }, b: { on: { approve: '#done' } } } },
    },
    'a state in a parallel region': {
      review: {
        type: 'parallel',
        states: {
          one: { initial: 'a', states: { a: { on: { approve: '#done', edit: 'b' } }, b: {} } },
          two: {},
        },
      },
    },
    'a state with a wildcard': { review: { on: { '*': 'next' } }, next: { on: { approve: 'done' } } },
  };
  test.for(Object.entries(cases))('%s', async ([, states]) => {
    const harness = await createSignalHarness([defineTestSaga(states, { signals })]);
    await harness.startSaga();
    await harness.act('pause');
    await harness.sendSignals('edit', 'approve');
    await harness.act('resume');
    expect(await harness.getSaga()).toMatchObject({ status: 'running', signals: [] });
    expect(await harness.listUnusedSignals()).toMatchObject([{ signal: { type: 'approve' } }]);
  });
});

test('a signal is late once a timer has left the state', async () => {
  const harness = await createSignalHarness([
    defineTestSaga({ review: { on: { approve: 'done' }, after: { 1: 'idle' } }, idle: {} }, { signals }),
  ]);
  await harness.startSaga();
  await harness.waitForState({ state: 'idle' });
  await expect(harness.sendSignal('approve')).rejects.toMatchObject(notAccepted);
});

test('`bufferedSignals` always queue, and must be declared', async () => {
  const harness = await createSignalHarness([defineTestSaga(reviewStates, { signals, bufferedSignals: ['approve'] })]);
  await harness.startSaga();
  await harness.sendSignals('reject', 'approve', 'edit');
  expect((await harness.waitForCompletion()).status).toBe('completed');
  expect(() => defineTestSaga(reviewStates, { signals, bufferedSignals: ['aprove'] })).toThrow(
    /"aprove", which is not in/,
  );
});

test("a guard's refusal reaches the sender and the history, or only the history if the signal was early", async () => {
  const approve = { guard: ({ context }) => context.isEdited, target: 'done' };
  const edit = { actions: assign({ isEdited: true }) };
  const harness = await createSignalHarness([
    defineTestSaga({ reserving: invokeState('reserve', 'review'), review: { on: { approve, edit } } }, { signals }),
  ]);
  const command = harness.intercept({ is: 'request' });
  await harness.startSaga();
  await harness.sendSignal('approve');
  await command.waitForMessages();
  await command.release();
  await harness.waitForState({ state: 'review', signals: [] });
  const message = expect.stringContaining('guard');
  await expect(harness.sendSignal('approve', { key: 'k' })).rejects.toMatchObject({ ...notAccepted, message });
  expect(await harness.listUnusedSignals()).toMatchObject([{ reason: message }, { reason: message }]);
  expect(await harness.listHistoryTypes()).not.toContain('signal_taken');
  await harness.sendSignal('edit');
  expect(await harness.sendSignal('approve', { key: 'k' })).toEqual({ duplicate: false });
  expect((await harness.getSaga()).status).toBe('completed');
});

test('a signal to a compensating saga throws', async () => {
  const harness = await createSignalHarness([
    defineTestSaga({ reserving: invokeState('reserve', 'review'), ...reviewStates }, { signals }),
  ]);
  harness.intercept({ kind: 'undo' });
  await harness.startSaga();
  await harness.waitForState({ state: 'review' });
  await harness.orchestrator.cancel('s');
  await expect(harness.sendSignal('approve')).rejects.toMatchObject({
    ...notAccepted,
    message: expect.stringContaining('compensating'),
  });
});

test('a late signal that waited in the mailbox, for a replica with its version, is discarded', async () => {
  const harness = await createSignalHarness([defineTestSaga(reviewStates, { signals })]);
  await harness.startSaga();
  const newerReplica = harness.createReplica([defineTestSaga(reviewStates, { signals, version: 2 })]);
  for (const type of ['reject', 'approve', 'edit']) await newerReplica.signal('s', { type });
  await expect.poll(() => harness.listUnusedSignals()).toMatchObject([{ signal: { type: 'approve' } }]);
  await harness.waitForState({ state: 'review', signals: [] });
});

test('a migration keeps late signals late, and can itself leave the state that takes one', async () => {
  const [from, to] = [defineTestSaga(reviewStates, { signals }), defineTestSaga(reviewStates, { signals, version: 2 })];
  const harness = await createSignalHarness([from, to]);
  await harness.startSaga();
  await harness.startSaga({}, 'moved');
  await harness.sendSignal('reject');
  await harness.orchestrator.migrateSagas({ from, to, map: () => ({ state: 'rejected' }) });
  for (const id of ['s', 'moved'])
    await expect(harness.sendSignal('approve', {}, id)).rejects.toMatchObject(notAccepted);
});

test('a saga stored by 0.1.0 refuses a late approval, and discards one that it had queued', async () => {
  const harness = await createSignalHarness([defineTestSaga(reviewStates, { signals })]);
  await harness.startSaga();
  await harness.sendSignal('reject');
  const queue = JSON.stringify({ queue: [{ type: 'signal', event: { type: 'approve' } }] });
  await harness.rows(`update sagabox_orchestrator.sagas set record = (record::jsonb - 'expiredSignals' || $1)::json`, [
    queue,
  ]);
  await expect(harness.sendSignal('approve')).rejects.toMatchObject(notAccepted);
  await harness.sendSignal('edit');
  expect(await harness.getSaga()).toMatchObject({ state: 'review', signals: [] });
});

test("a topic's late signal becomes a dead letter, and later events of its key are processed", async () => {
  const harness = await createSignalHarness([defineTestSaga(reviewStates, { signals })]);
  await harness.startSaga();
  await harness.orchestrator.stop();
  const orchestrator = await startService(
    harness.createReplica().on('reviews', ({ type, key }) => ({ signal: { type }, id: key })),
  );
  const outbox = await startService(createOutbox({ name: 'shop', pool: harness.pool, transport: harness.transport }));
  const events = ['reject', 'approve', 'edit'].map((type) => ({ topic: 'reviews', key: 's', type, data: {} }));
  await drizzle(harness.pool).transaction((tx) => outbox.publish(tx, events));
  await expect
    .poll(() => orchestrator.getHistory('s'))
    .toContainEqual(expect.objectContaining({ type: 'signal_taken', name: 'edit' }));
  expect(await orchestrator.getSaga('s')).toMatchObject({ state: 'review', signals: [] });
  expect(await orchestrator.deadLetters.list({ limit: 5 })).toMatchObject([
    { reason: expect.stringContaining('did not accept the signal "approve"') },
  ]);
});

test('the support API returns 409 for a late signal', async () => {
  const harness = await createSignalHarness([defineTestSaga(reviewStates, { signals })]);
  await harness.startSaga();
  await harness.sendSignal('reject');
  const token = 'a-token-for-this-test';
  const api = supportApi(harness.orchestrator, { tokens: [{ name: 'on-call', role: 'operator', token }] });
  const server = express().use(api).listen(0, '127.0.0.1');
  onTestFinished(() => server[Symbol.asyncDispose]());
  await once(server, 'listening');
  const response = await fetch(`http://127.0.0.1:${server.address().port}/api/sagas/s/signals`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', authorization: `Bearer ${token}` },
    body: JSON.stringify({ key: 'k', signal: { type: 'approve' } }),
  });
  expect([response.status, await response.json()]).toMatchObject([409, notAccepted]);
});
