import { expect, test } from 'vitest';
import { z } from 'zod';
import { createDeployment, definePayment, defineSequence, waitUntil } from './contract-harness.ts';

const OldSchema = z.object({ method: z.enum(['card']) });
const NewSchema = z.object({ method: z.enum(['card', 'wallet']) });
const WALLET = { method: 'wallet' };
const MISMATCH = { diagnosis: { cause: 'contract_mismatch', message: expect.stringContaining('method') } };

test.each(['handle', 'handleExternal'])(
  'a new input waits for a new participant (%s), using no attempt',
  async (handlerKind) => {
    const deployment = await createDeployment();
    const attempts = [];
    const handler = { retry: { attempts: 1 }, run: (_, { attempt }) => void attempts.push(attempt) };
    const oldParticipant = await deployment.startParticipant(definePayment({ input: OldSchema }), handler, handlerKind);
    const saga = defineSequence([definePayment({ input: NewSchema })]);
    const orchestrator = await deployment.startOrchestrator(saga);
    await orchestrator.startSaga(saga, { id: 's', input: WALLET });
    await waitUntil(orchestrator, { status: 'running', ...MISMATCH });
    await deployment.startParticipant(definePayment({ input: NewSchema }), handler, handlerKind);
    await oldParticipant.stop();
    expect((await orchestrator.waitFor('s')).status).toBe('completed');
    expect(attempts).toEqual([1]);
  },
);

test('an undo waits for a participant that can read its input', async () => {
  const deployment = await createDeployment();
  const charge = definePayment({ input: NewSchema });
  const firstParticipant = await deployment.startParticipant(charge, { run() {} });
  const saga = defineSequence([charge], { waits: true });
  const orchestrator = await deployment.startOrchestrator(saga);
  await orchestrator.startSaga(saga, { id: 's', input: WALLET });
  await waitUntil(orchestrator, { state: 'step1' });
  await firstParticipant.stop();
  const oldParticipant = await deployment.startParticipant(definePayment({ input: OldSchema }), { run() {} });
  await orchestrator.cancel('s');
  await waitUntil(orchestrator, { status: 'compensating', ...MISMATCH });
  await oldParticipant.stop();
  await deployment.startParticipant(charge, { run() {} });
  expect((await orchestrator.waitFor('s')).status).toBe('compensated');
});

test.each([
  ['output', { output: OldSchema }, { output: NewSchema }, { output: WALLET }],
  [
    "rejection's details",
    { rejections: { method: OldSchema } },
    { rejections: { method: NewSchema } },
    { error: { details: WALLET } },
  ],
  [
    'rejection code',
    { rejections: { other: OldSchema } },
    { rejections: { method: NewSchema } },
    { error: { code: 'method' } },
  ],
])('a new %s waits for a new orchestrator', async (_, oldContract, newContract, context) => {
  const deployment = await createDeployment();
  const charge = definePayment(newContract);
  await deployment.startParticipant(charge, {
    run: () => (context.error ? charge.rejection('method', WALLET) : WALLET),
  });
  const oldSaga = defineSequence([definePayment(oldContract)]);
  const oldOrchestrator = await deployment.startOrchestrator(oldSaga);
  await oldOrchestrator.startSaga(oldSaga, { id: 's', input: {} });
  await waitUntil(oldOrchestrator, { status: 'running', ...MISMATCH });
  await oldOrchestrator.stop();
  const orchestrator = await deployment.startOrchestrator(defineSequence([charge]));
  expect(await orchestrator.waitFor('s')).toMatchObject({ context });
});

test.each([
  ["a later step's input", (schema) => definePayment({ input: schema }), (context) => context.input],
  ["a child's input", (schema) => defineSequence([], { name: 'child', input: schema }), (context) => context.input],
  ['an input from a signal', (schema) => definePayment({ input: schema }), ({ signal }) => ({ method: signal.method })],
])('an old orchestrator leaves %s to a new one', async (name, defineTarget, mapper) => {
  const deployment = await createDeployment();
  const usesSignal = name.includes('signal');
  const defineVersion = (schema) =>
    defineSequence([definePayment(), defineTarget(schema)], {
      input: schema,
      signals: { go: schema },
      mappers: [() => ({}), mapper],
    });
  const newSaga = defineVersion(NewSchema);
  const firstOrchestrator = await deployment.startOrchestrator(newSaga);
  await firstOrchestrator.startSaga(newSaga, { id: 's', input: usesSignal ? { method: 'card' } : WALLET });
  await firstOrchestrator.signal('s', { type: 'go', method: usesSignal ? 'wallet' : 'card' });
  await firstOrchestrator.stop();
  const oldOrchestrator = await deployment.startOrchestrator(defineVersion(OldSchema));
  await deployment.startParticipant(definePayment(), { run() {} });
  await waitUntil(oldOrchestrator, { status: 'running', ...MISMATCH });
  await oldOrchestrator.stop();
  expect((await (await deployment.startOrchestrator(newSaga)).waitFor('s')).status).toBe('completed');
});

test('a queued signal waits for an orchestrator that can read it', async () => {
  const deployment = await createDeployment();
  const defineVersion = (schema) => defineSequence([], { signals: { go: schema } });
  const newSaga = defineVersion(NewSchema);
  const firstOrchestrator = await deployment.startOrchestrator(newSaga);
  const operator = { by: 'me', reason: 'A test' };
  await firstOrchestrator.startSaga(newSaga, { id: 's', input: {} });
  await firstOrchestrator.act('s', { action: 'pause', ...operator });
  await firstOrchestrator.signal('s', { type: 'go', ...WALLET });
  await firstOrchestrator.stop();
  const oldOrchestrator = await deployment.startOrchestrator(defineVersion(OldSchema));
  await oldOrchestrator.act('s', { action: 'resume', ...operator });
  await waitUntil(oldOrchestrator, MISMATCH);
  await oldOrchestrator.stop();
  const orchestrator = await deployment.startOrchestrator(newSaga);
  expect(await orchestrator.waitFor('s')).toMatchObject({ context: { signal: WALLET } });
});

test('a child that an old replica receives starts on a new one, with its exclusive key', async () => {
  const deployment = await createDeployment();
  const defineChild = (input) => defineSequence([], { name: 'child', input, exclusiveKey: ({ method }) => method });
  const newSaga = defineSequence([defineChild(NewSchema)]);
  // An orchestrator that is not started writes the parent and the child's start message, and delivers nothing.
  const firstOrchestrator = await deployment.startOrchestrator(newSaga);
  await firstOrchestrator.stop();
  await firstOrchestrator.startSaga(newSaga, { id: 's', input: WALLET });
  const oldOrchestrator = await deployment.startOrchestrator(defineSequence([defineChild(OldSchema)]));
  const childId = (await oldOrchestrator.getSaga('s')).steps[0].id;
  await waitUntil(oldOrchestrator, { status: 'running', ...MISMATCH }, childId);
  await oldOrchestrator.stop();
  expect((await (await deployment.startOrchestrator(newSaga)).waitFor('s')).status).toBe('completed');
});

test("an input that fails the sender's own schema fails at once, with no participant", async () => {
  const saga = defineSequence([definePayment({ input: OldSchema })]);
  const orchestrator = await (await createDeployment()).startOrchestrator(saga);
  await orchestrator.startSaga(saga, { id: 's', input: WALLET });
  expect(await orchestrator.waitFor('s')).toMatchObject({
    status: 'compensated',
    context: { error: { code: 'invalid_input', details: { issues: [{ path: 'method' }] } } },
  });
});

test('an input that has expired since it was sent fails, and does not wait for another replica', async () => {
  const deployment = await createDeployment();
  const charge = definePayment({ input: z.object({ expiresAt: z.number().refine((at) => at > Date.now()) }) });
  const saga = defineSequence([charge], { mappers: [() => ({ expiresAt: Date.now() + 500 })] });
  const orchestrator = await deployment.startOrchestrator(saga);
  await orchestrator.startSaga(saga, { id: 's', input: {} });
  const { input } = (await orchestrator.getSaga('s')).steps[0];
  await expect.poll(Date.now).toBeGreaterThan(input.expiresAt);
  await deployment.startParticipant(charge, { run() {} });
  expect((await orchestrator.waitFor('s')).context.error.code).toBe('invalid_input');
});
