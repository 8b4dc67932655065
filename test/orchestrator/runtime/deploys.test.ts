import { expect, test } from 'vitest';
import { z } from 'zod';
import { startService } from '../../helpers/database.ts';
import { createSagaHarness, defineTestSaga, invokeState } from './harness.ts';

const signals = { go: z.object({}) };
const v1 = defineTestSaga(
  { reserving: invokeState('reserve', 'waiting'), waiting: { after: { 3600000: 'failed' }, on: { go: 'done' } } },
  { signals },
);
const defineRenamedSaga = (version) =>
  defineTestSaga(
    {
      holding: invokeState('reserve', 'approval'),
      approval: { after: { 3600000: 'failed' }, on: { go: 'charging' } },
      charging: invokeState('charge', 'done'),
    },
    { signals, version },
  );
const v2 = defineRenamedSaga(2);
const map = ({ state, context }) => ({
  state: { reserving: 'holding', waiting: 'approval' }[state],
  context: { ...context, tag: 'moved' },
});

test('a saga stays on its version while several run together', async () => {
  const harness = await createSagaHarness([v1, v2]);
  await harness.orchestrator.startSaga(v1, { id: 'old', input: {} });
  await harness.orchestrator.startSaga(v2, { id: 'new', input: {} });
  for (const id of ['old', 'new']) await harness.orchestrator.signal(id, { type: 'go' });
  expect([await harness.waitForCompletion('old'), await harness.waitForCompletion('new')]).toMatchObject([
    { version: 1 },
    { version: 2 },
  ]);
  expect([await harness.listEffects('old'), await harness.listEffects('new')]).toEqual([
    ['reserve'],
    ['reserve', 'charge'],
  ]);
});

test('a replica that lacks a version leaves its replies and signals to one that has it', async () => {
  const harness = await createSagaHarness([v1]);
  const newerReplica = harness.createReplica([v1, v2]);
  await newerReplica.startSaga(v2, { id: 's', input: {} });
  await harness.orchestrator.signal('s', { type: 'go' });
  await expect.poll(() => harness.rows('select from sagabox_orchestrator.mailbox')).toHaveLength(2);
  expect(await harness.getSaga()).toMatchObject({ status: 'running', state: 'holding' });
  await startService(newerReplica);
  expect((await harness.waitForCompletion()).status).toBe('completed');
  expect(await harness.listEffects()).toEqual(['reserve', 'charge']);
});

test('a saga whose version is not deployed can still be compensated', async () => {
  const harness = await createSagaHarness([v1]);
  await harness.createReplica([v2]).startSaga(v2, { id: 's', input: {} });
  await expect.poll(() => harness.rows('select from sagabox_orchestrator.mailbox')).toHaveLength(1);
  await harness.act('compensate');
  expect((await harness.waitForCompletion()).status).toBe('compensated');
  expect(await harness.listEffects()).toEqual(['reserve', 'undo reserve']);
});

test('a changed machine under the same version is refused while it has live sagas', async () => {
  const harness = await createSagaHarness([v1]);
  for (const id of ['a', 'b']) await harness.startSaga({}, id);
  const error = await harness
    .createReplica([defineRenamedSaga(1)])
    .start()
    .catch((thrown) => thrown);
  expect(error.code).toBe('structure_changed');
  expect(error.message).toMatch(/strand 2 live sagas[\s\S]*removed: state "waiting"[\s\S]*version 2/);

  for (const id of ['a', 'b']) await harness.orchestrator.signal(id, { type: 'go' });
  await Promise.all([harness.waitForCompletion('a'), harness.waitForCompletion('b')]);
  await harness.orchestrator.stop();
  await startService(harness.createReplica([defineRenamedSaga(1)]));
});

test('a migration moves steps in flight and timers, after a dry run that changes nothing', async () => {
  const harness = await createSagaHarness([v1, v2]);
  await harness.startSaga({}, 'idle');
  await harness.waitForState({ state: 'waiting' }, 'idle');
  const command = harness.intercept({ is: 'request' });
  await harness.startSaga({}, 'in-flight');
  const before = await harness.getSaga('idle');

  expect(await harness.orchestrator.migrateSagas({ from: v1, to: v2, map, dryRun: true })).toEqual({
    migrated: 2,
    refused: 0,
    refusals: [],
  });
  expect(await harness.getSaga('idle')).toEqual(before);
  expect(await harness.orchestrator.migrateSagas({ from: v1, to: v2, map })).toMatchObject({ migrated: 2 });
  expect(await harness.getSaga('idle')).toMatchObject({
    version: 2,
    state: 'approval',
    timers: [{ dueAt: before.timers[0].dueAt, event: expect.stringContaining('approval') }],
  });

  await command.waitForMessages();
  await command.release();
  for (const id of ['idle', 'in-flight']) {
    await harness.orchestrator.signal(id, { type: 'go' });
    expect((await harness.waitForCompletion(id)).status).toBe('completed');
    expect(await harness.listEffects(id)).toEqual(['reserve', 'charge moved']);
  }
});

test.each([
  ['has no such state', undefined, /reserving/],
  ['would lose a step in flight', () => ({ state: 'approval' }), /"reserve" is in flight/],
  ['would end the saga', () => ({ state: 'done' }), /cannot end/],
  ['returns a context that is not JSON', () => ({ state: 'holding', context: { at: new Date() } }), /at is a Date/],
])('a saga keeps its version if the migration %s', async (_, invalidMap, reason) => {
  const harness = await createSagaHarness([v1, v2]);
  harness.intercept({ is: 'request' });
  await harness.startSaga();
  const report = await harness.orchestrator.migrateSagas({ from: v1, to: v2, map: invalidMap });
  expect(report).toEqual({ migrated: 0, refused: 1, refusals: [{ id: 's', reason: expect.stringMatching(reason) }] });
  expect(await harness.getSaga()).toMatchObject({ version: 1, state: 'reserving' });
});
