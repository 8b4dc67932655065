// A scenario shares the core with the runtime, so these rules hold in both.
import { fanOut, step } from 'sagabox';
import { scenario } from 'sagabox/testing';
import { expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { definePayment, defineSequence } from './contract-harness.ts';
import { defineTestSaga, invokeState } from './harness.ts';

test('a reply that is not marked as validated loses its stripped fields, or fails as invalid_output', () => {
  const saga = defineSequence([definePayment({ output: z.object({ method: z.enum(['card']) }) })]);
  const replayReply = (output) => {
    const body = { kind: 'run', sagaId: 'test', stepId: 'test-1', round: 0, outcome: 'succeeded', output };
    const start = { type: 'start', id: 'test', runId: 'test', saga: 'order', version: 1, input: {} };
    const moves = [start, { type: 'reply', reply: body }].map((input) => ({
      atMs: 0,
      text: '',
      sagaId: 'test',
      input,
    }));
    return scenario(saga).replay(moves).saga;
  };
  expect(replayReply({ method: 'card', password_hash: 'x' }).steps[0].output).toEqual({ method: 'card' });
  expect(replayReply({ method: 'wallet' }).context.error.code).toBe('invalid_output');
});

test('a scenario detects a deadlock between two branches of one family', () => {
  const exclusiveKey = (input) => input.key;
  const invokeChild = (field) => invokeState('child', 'done', { input: ({ context }) => context[field] });
  const credit = defineTestSaga({ charging: invokeState('charge', 'done') }, { name: 'credit', exclusiveKey });
  const branch = defineTestSaga(
    { reserving: invokeState('reserve', 'calling'), calling: invokeChild('child') },
    { name: 'branch', exclusiveKey, actors: { child: step(credit) } },
  );
  const root = defineTestSaga({ calling: invokeChild('items') }, { actors: { child: fanOut(branch) } });
  const run = scenario(root).start({ items: ['ab', 'ba'].map(([key, other]) => ({ key, child: { key: other } })) });
  run.reply('reserve', { by: 'a' }).reply('reserve', { by: 'b' });
  run.expectUndo('reserve');
  expect(run.saga.steps[1].error.details.failure.code).toBe('deadlock');
});

test("a scenario keeps the undefined properties of the saga's input", () => {
  const review = {
    always: { guard: ({ context }) => Object.values(context).every(Boolean), target: 'done' },
    on: { approve: { actions: assign(({ event }) => ({ [event.role]: true })) } },
  };
  const signals = { approve: z.object({ role: z.string() }) };
  const run = scenario(defineTestSaga({ review }, { signals })).start({
    finance: undefined,
    legal: undefined,
  });
  expect(run.signal({ type: 'approve', role: 'legal' }).saga.state).toBe('review');
});
