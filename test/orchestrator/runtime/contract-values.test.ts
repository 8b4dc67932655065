import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { Cents, createDeployment, definePayment, defineSequence, waitUntil } from './contract-harness.ts';

describe('a generated default', () => {
  const GeneratedSchema = z.object({
    id: z.uuid().default(randomUUID),
    at: z.number().default(Date.now),
    amount: Cents,
  });

  test.each([
    ['handle', 'both schemas', GeneratedSchema],
    ['handleExternal', 'both schemas', GeneratedSchema],
    ['handle', "the participant's schema only", z.object({ amount: z.number() })],
    ['handleExternal', "the participant's schema only", z.object({ amount: z.number() })],
  ])('has one value in every call of %s, if it is in %s', async (handlerKind, _, senderSchema) => {
    const deployment = await createDeployment();
    const inputs = [];
    const run = async (input) => {
      await sleep(2);
      if (inputs.push(input) === 1) throw new Error('The first attempt fails');
    };
    const handler = { retry: { baseMs: 5 }, run, compensate: (input) => void inputs.push(input) };
    await deployment.startParticipant(definePayment({ input: GeneratedSchema }), handler, handlerKind);
    const saga = defineSequence([definePayment({ input: senderSchema })], { waits: true });
    const orchestrator = await deployment.startOrchestrator(saga);
    await orchestrator.startSaga(saga, { id: 's', input: { amount: 12.5 } });
    await waitUntil(orchestrator, { state: 'step1' });
    await orchestrator.cancel('s');
    expect((await orchestrator.waitFor('s')).status).toBe('compensated');
    expect(inputs[0]).toEqual({ id: expect.any(String), at: expect.any(Number), amount: 1250 });
    expect(inputs).toEqual([inputs[0], inputs[0], inputs[0]]);
  });

  test('in an output has one value for the machine and for compensate', async () => {
    const deployment = await createDeployment();
    const charge = definePayment({ output: z.object({ receipt: z.uuid().default(randomUUID) }) });
    const outputs = [];
    await deployment.startParticipant(charge, { run: () => ({}), compensate: (_, { output }) => outputs.push(output) });
    const saga = defineSequence([charge], { waits: true });
    const orchestrator = await deployment.startOrchestrator(saga);
    await orchestrator.startSaga(saga, { id: 's', input: {} });
    await waitUntil(orchestrator, { state: 'step1' });
    await orchestrator.cancel('s');
    const { context } = await orchestrator.waitFor('s');
    expect(outputs).toEqual([context.output]);
  });

  test("in a saga's input has one value for its exclusive key and its machine, and a repeat is no conflict", async () => {
    const keys = [];
    const exclusiveKey = ({ id }) => {
      keys.push(id);
      return id;
    };
    const saga = defineSequence([], { input: GeneratedSchema, exclusiveKey });
    const orchestrator = await (await createDeployment()).startOrchestrator(saga);
    const startSaga = (input) => orchestrator.startSaga(saga, { id: 's', input });
    await startSaga({ id: undefined, amount: 1, extra: 'stripped' });
    const { context, input } = await orchestrator.waitFor('s');
    expect([context.input.id, input.id]).toEqual([keys[0], keys[0]]);
    expect(await startSaga({ extra: 'stripped', amount: 1 })).toEqual({ id: 's', created: false });
    await expect(startSaga({ amount: 2, extra: 'stripped' })).rejects.toMatchObject({ code: 'saga_conflict' });
    await expect(startSaga({ id: randomUUID(), amount: 1 })).rejects.toMatchObject({ code: 'saga_conflict' });
  });
});

test('a handler that returns its transformed input through the same transform is refused, naming the field', async () => {
  const deployment = await createDeployment();
  const charge = definePayment({ input: z.object({ amount: Cents }), output: z.object({ charged: Cents }) });
  await deployment.startParticipant(charge, { run: ({ amount }) => ({ charged: amount }) });
  const saga = defineSequence([charge]);
  const orchestrator = await deployment.startOrchestrator(saga);
  await orchestrator.startSaga(saga, { id: 's', input: { amount: 12.5 } });
  const { context } = await orchestrator.waitFor('s');
  expect(context.error).toMatchObject({ code: 'invalid_output', details: { issues: [{ path: 'charged' }] } });
});

test('what a schema strips is in no table', async () => {
  const deployment = await createDeployment();
  const Row = z.object({ id: z.string() });
  const createRow = (id) => ({ id, password_hash: 'SECRET', created_at: new Date() });
  const charge = definePayment({ input: Row, output: Row, rejections: { declined: Row } });
  const tokens = [];
  const run = ({ id }, { defer, completionToken }) => {
    if (id === 'rejected') throw charge.rejection('declined', createRow(id));
    if (id === 'returned') return createRow(id);
    tokens.push(completionToken);
    return defer();
  };
  const participant = await deployment.startParticipant(charge, { run }, 'handleExternal');
  const mappers = ['returned', 'completed', 'resolved', 'rejected'].map((id) => () => createRow(id));
  const saga = defineSequence([charge, charge, charge, charge], { input: Row, signals: { go: Row }, mappers });
  const orchestrator = await deployment.startOrchestrator(saga);
  await orchestrator.startSaga(saga, { id: 's', input: createRow('input') });
  await orchestrator.signal('s', { type: 'go', ...createRow('signal') });
  await expect.poll(() => tokens).toHaveLength(1);
  await participant.complete(tokens[0], createRow('completed'));
  await expect.poll(() => tokens).toHaveLength(2);
  const stepId = (await orchestrator.getSaga('s')).steps[2].id;
  const output = { id: 'resolved', password_hash: 'SECRET' };
  await orchestrator.act('s', { action: 'resolve-step', stepId, outcome: 'done', output, by: 'me', reason: 'A test' });
  expect((await orchestrator.waitFor('s')).context.error).toEqual({ code: 'declined', details: { id: 'rejected' } });
  const tables = await deployment.dumpTables();
  expect(tables).toContain('returned');
  expect(tables).not.toContain('SECRET');
});
