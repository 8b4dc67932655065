import express from 'express';
import { createOutbox, defineCommand, step } from 'sagabox';
import { serviceApi } from 'sagabox/support';
import { expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { startService } from '../../helpers/database.ts';
import { charge, defineOrderSaga, defineTestSaga, invokeState, Job } from '../runtime/harness.ts';
import { createApiClient, createSupportHarness, listen, TOKENS } from './harness.ts';

const CARD = '4111222233334444';
const PIN = 'pin-73915';

test('no route returns a sensitive value', async () => {
  const pay = defineCommand({
    ...{ participant: 'payment', name: 'charge' },
    input: Job,
    output: charge.output,
    sensitive: ['card'],
  });
  const saga = defineTestSaga(
    {
      waiting: { on: { go: { target: 'shipping', actions: assign({ typed: ({ event }) => event.pin }) } } },
      shipping: invokeState('ship', 'paying'),
      paying: invokeState('pay', 'checking'),
      checking: {
        entry: assign(({ context }) => {
          throw new Error(`cannot check ${context.wallet[0].card} with ${context.typed}`);
        }),
      },
    },
    {
      actors: { pay: step(pay) },
      sensitive: ['pin'],
      signals: {
        go: z.object({ pin: z.string().refine((pin) => pin === PIN, { error: (issue) => `${issue.input} is wrong` }) }),
      },
      keys: ({ wallet }) => ({ paidWith: wallet[0].card, shop: 'north' }),
      exclusiveKey: ({ wallet }) => `card ${wallet[0].card}`,
    },
  );
  const { api, hooks, waitForState } = await createSupportHarness([saga]);
  const responseTexts = [];
  const recordResponse = async (response) => responseTexts.push((await response).text);
  const recordAllRoutes = async () => {
    for (const path of ['sagas', 'sagas/s', 'sagas/s/history', 'sagas/s/diagram', 'stuck'])
      await recordResponse(api.call(`/api/${path}`));
    await recordResponse(api.post('/api/sagas/s/actions/retry', { dryRun: true }));
    await recordResponse(api.post('/api/bulk/retry', { filter: { stuck: true }, dryRun: true }));
  };
  hooks.charge = (input) => {
    throw new Error(`declined: ${JSON.stringify(input)}`);
  };
  await recordResponse(
    api.post('/api/sagas', { saga: 'job', id: 's', input: { wallet: [{ card: CARD }], note: 'plain' } }),
  );
  await recordResponse(api.post('/api/sagas/s/signals', { signal: { type: 'go', pin: 'not-73915' } }));
  await recordResponse(api.post('/api/sagas/s/signals', { signal: { type: 'go', pin: PIN } }));
  await waitForState({ diagnosis: { cause: 'failed_after_pivot' } });
  await recordAllRoutes();
  hooks.charge = undefined;
  await recordResponse(api.post('/api/sagas/s/actions/retry', { reason: `the customer read out ${CARD}` }));
  await waitForState({ diagnosis: { cause: 'machine_threw', message: expect.stringContaining(CARD) } });
  await recordAllRoutes();
  for (const text of responseTexts) expect(text).not.toMatch(/41112222|73915/);
  expect(await api.get('/api/sagas/s')).toMatchObject({
    input: { wallet: [{ card: '[redacted]' }], note: 'plain' },
    keys: { paidWith: '[redacted]', shop: 'north' },
    diagnosis: { message: expect.stringContaining('cannot check [redacted] with [redacted]') },
  });
  expect(await api.listSagaIds(`q=${CARD}`)).toEqual(['s']);
});

test("dead letters are listed, shown without sensitive fields, replayed and discarded, on a participant's routes too", async () => {
  const { api, pool, transport, participants } = await createSupportHarness([defineOrderSaga({ sensitive: ['card'] })]);
  const outbox = await startService(createOutbox({ name: 'stray', pool, transport }));
  await outbox.service.db.transaction(async (client) => {
    for (const key of ['a', 'b']) {
      const data = { input: { card: CARD }, note: `about ${CARD}` };
      await outbox.publish(client, { topic: 'sagabox.payment.commands', key, type: 'Stray', data });
    }
  });
  await expect.poll(async () => (await api.get('/api/overview')).deadLetters).toBe(2);
  const participantApi = await createApiClient(
    await listen(express().use(serviceApi(participants.payment, { tokens: TOKENS }))),
  );
  const firstPage = await api.get('/api/dead-letters?limit=1');
  const secondPage = await api.get(`/api/dead-letters?limit=1&cursor=${firstPage.nextCursor}`);
  expect(secondPage).toMatchObject({ items: [{ service: 'payment', side: 'inbox' }], nextCursor: null });
  const [firstPath, secondPath] = [firstPage, secondPage].map(({ items }) => `/api/dead-letters/${items[0].id}`);
  for (const client of [api, participantApi]) {
    expect((await client.get(firstPath)).payload).toEqual({ input: '[redacted]', note: 'about [redacted]' });
  }
  expect((await participantApi.post(`${firstPath}/discard`, { reason: 'not ours' })).body.outcome).toBe('discarded');
  expect((await api.post(`${firstPath}/discard`)).status).toBe(404);
  expect((await api.post(`${secondPath}/replay`)).body.outcome).toBe('replayed');
  await expect.poll(() => participantApi.get('/metrics')).toMatch(/^sagabox_inbox_dead_letters_total\{.*\} 3$/m);
});
