import { createOutbox, defineCommand, step } from 'sagabox';
import { expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { startService } from '../../helpers/database.ts';
import { defineTestSaga, invokeState, Job } from '../runtime/harness.ts';
import { createSupportHarness, createThrowingHandler } from './harness.ts';

const SECRET = 'tok-8841-2290-7731';
const signals = { go: z.looseObject({}) };
const saveOutput = (target) => ({ target, actions: assign({ reference: ({ event }) => event.output.reference }) });
const outputReference = { output: ({ context }) => ({ reference: context.reference }) };

async function readAllPages(api, ids) {
  const paths = ['sagas', 'stuck', ...ids.flatMap((id) => [`sagas/${id}`, `sagas/${id}/history`])];
  const pages = [];
  for (const path of paths) {
    const { status, text } = await api.call(`/api/${path}`, { token: 'viewer-token' });
    expect(status, text).toBe(200);
    pages.push(text);
  }
  return pages.join('\n');
}

test("a grandchild's sensitive value is hidden under another name in its whole family", async () => {
  const source = defineTestSaga(
    { waiting: { on: { go: { target: 'done', actions: assign({ reference: ({ event }) => event.token }) } } } },
    { name: 'source', sensitive: ['token'], signals, root: outputReference },
  );
  const middle = defineTestSaga(
    { calling: invokeState('source', saveOutput('done')) },
    { name: 'middle', actors: { source: step(source) }, root: outputReference },
  );
  const sibling = defineTestSaga(
    {
      charging: invokeState('charge', 'throwing'),
      throwing: { entry: assign(createThrowingHandler(`cannot use ${SECRET}`)) },
    },
    { name: 'sibling', keys: ({ reference }) => ({ reference }), exclusiveKey: ({ reference }) => reference },
  );
  const parent = defineTestSaga(
    { first: invokeState('middle', saveOutput('second')), second: invokeState('sibling', 'done') },
    { actors: { middle: step(middle), sibling: step(sibling) }, stuckAfterMs: 0 },
  );
  const harness = await createSupportHarness([parent]);
  await harness.startSaga({ note: 'plain' });
  await expect.poll(() => harness.api.listSagaIds('saga=source')).toHaveLength(1);
  const [sourceId] = await harness.api.listSagaIds('saga=source');
  // This read caches the family before the value exists.
  await harness.api.get('/api/sagas/s');
  await harness.orchestrator.signal(sourceId, { type: 'go', token: SECRET });
  await expect.poll(() => harness.api.listSagaIds('status=parked')).toHaveLength(1);
  const ids = await harness.api.listSagaIds('');
  expect(ids).toHaveLength(4);
  expect(await readAllPages(harness.api, ids)).not.toContain('8841-2290');
  expect((await harness.api.get('/api/sagas/s')).context).toEqual({ note: 'plain', reference: '[redacted]' });
  for (const id of ['s', ...(await harness.api.listSagaIds('status=parked'))]) {
    const preview = await harness.api.post(`/api/sagas/${id}/actions/compensate`, { dryRun: true });
    expect(preview.status).toBe(200);
    expect(preview.text).not.toContain('8841-2290');
  }

  const outbox = await startService(createOutbox({ name: 'stray', pool: harness.pool, transport: harness.transport }));
  const message = { topic: 'sagabox.payment.commands', key: 's', type: 'Stray', data: { reference: SECRET } };
  await outbox.service.db.transaction((client) => outbox.publish(client, message));
  await expect.poll(async () => (await harness.api.get('/api/dead-letters')).items).toHaveLength(1);
  const [deadLetter] = (await harness.api.get('/api/dead-letters')).items;
  expect((await harness.api.get(`/api/dead-letters/${deadLetter.id}`)).payload).toEqual({ reference: '[redacted]' });
});

test("a parent's business key is hidden when only a child's command marks the value as sensitive", async () => {
  const input = Job;
  const pay = defineCommand({ participant: 'payment', name: 'charge', input, output: Job, sensitive: ['token'] });
  const child = defineTestSaga(
    { paying: invokeState('pay', 'done', { input: ({ context }) => ({ token: context.reference }) }) },
    { name: 'child', actors: { pay: step(pay) } },
  );
  const parent = defineTestSaga(
    { calling: invokeState('child', 'done') },
    { actors: { child: step(child) }, keys: ({ reference }) => ({ reference }) },
  );
  const harness = await createSupportHarness([parent]);
  await harness.startSaga({ reference: SECRET });
  await harness.waitForCompletion();
  expect(await readAllPages(harness.api, await harness.api.listSagaIds(''))).not.toContain('8841-2290');
});

test('names and keys that share a word with a sensitive email are shown, and copies of the email are not', async () => {
  const saga = defineTestSaga(
    { waiting: { on: { go: 'done' } } },
    { signals, sensitive: ['email'], keys: ({ customerId }) => ({ customer: customerId }) },
  );
  const harness = await createSupportHarness([saga]);
  const email = 'customer.ann@example.com';
  const unrelated = { customerId: 'customer-7', customer: 1, seller: 'bob@example.com' };
  await harness.startSaga({ email, ...unrelated, copy: `x${email}x`, truncated: 'to customer.an...', [email]: 1 });
  const { input, keys } = await harness.api.get('/api/sagas/s');
  expect(keys).toEqual({ customer: 'customer-7' });
  expect(input).toEqual({
    ...unrelated,
    email: '[redacted]',
    copy: 'x[redacted]x',
    truncated: 'to [redacted]...',
    '[redacted]': 1,
  });
});
