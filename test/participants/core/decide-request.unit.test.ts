import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyAttemptResult, applyCompletion, decideRequest, isFinished } from '../../../participants/core/index.ts';

const RETRY_POLICY = { attempts: 3, baseMs: 100, maxMs: 100 };
const RESULTS = {
  succeeded: { kind: 'succeeded', output: 1 },
  rejected: { kind: 'rejected', error: { code: 'no' } },
  threw: { kind: 'threw', message: 'down' },
  deferred: { kind: 'deferred' },
};

const actionArbitrary = fc.record({
  type: fc.constantFrom('run', 'run', 'undo', 'fence', 'end', 'end', 'end', 'abandon', 'complete', 'wait'),
  round: fc.nat(1),
  /** Selects a running attempt, or the length of a wait. */
  selector: fc.nat(9),
  resultKind: fc.constantFrom('succeeded', 'succeeded', 'rejected', 'threw', 'deferred'),
  /** Whether an attempt that throws, or a completion, has an effect. */
  hasEffect: fc.boolean(),
});

/** Simulates one step on any number of replicas. `effectCount` is the real effect, which the core cannot read. */
function simulateStep(external, actions) {
  const handler = {
    effect: 'compensable',
    external,
    timeoutMs: 1000,
    retry: { run: RETRY_POLICY, undo: RETRY_POLICY },
  };
  const state = { row: undefined, now: 0, effectCount: 0, replies: [], invocations: [], isCompletionPending: false };
  const getContext = () => ({ now: state.now, sentAt: 0, horizon: 0, handler, random: 0 });
  const writeDecision = (request, { row, reply }) => {
    state.row = row ? JSON.parse(JSON.stringify(row)) : state.row;
    if (reply) state.replies.push({ kind: request.kind, ...reply });
  };
  const writeResult = ({ request, attempt }, result) =>
    writeDecision(request, applyAttemptResult(state.row, request, attempt, result, getContext()));
  const sendRequest = (kind, round) => {
    const request = { kind, round, command: 'c', sagaId: 's', stepId: 's:1', issuedAt: 0, replyTo: 'r' };
    const decision = decideRequest(state.row, request, getContext());
    if (decision.attempt) state.invocations.push({ request, attempt: decision.attempt, rowAtStart: state.row });
    writeDecision(request, decision);
  };
  const endInvocation = (index, resultKind, hasEffect) => {
    const [invocation] = state.invocations.splice(index, 1);
    const isRun = invocation.request.kind === 'run';
    if (resultKind === 'deferred' && !(external && isRun)) resultKind = 'succeeded';
    // A transaction whose row has changed since it was read rolls back.
    if (!external && invocation.rowAtStart !== state.row) return;
    if (resultKind === 'deferred') state.isCompletionPending = true;
    if (resultKind === 'succeeded' || (external && resultKind === 'threw' && hasEffect)) {
      // The external system deduplicates by key, and its cancellation is idempotent.
      if (isRun) state.effectCount = external ? 1 : state.effectCount + 1;
      else state.effectCount = external ? 0 : state.effectCount - 1;
    }
    writeResult(invocation, RESULTS[resultKind]);
  };
  for (const { type, round, selector, resultKind, hasEffect } of actions) {
    const index = selector % state.invocations.length;
    const invocation = state.invocations[index];
    if (type === 'wait') state.now += selector * 500;
    else if (type === 'end') invocation && endInvocation(index, resultKind, hasEffect);
    else if (type === 'abandon') {
      if (external && invocation?.request.kind === 'run')
        writeResult(invocation, { ...RESULTS.threw, abandoned: true });
    } else if (type === 'complete') {
      if (!state.isCompletionPending) continue;
      state.isCompletionPending = false;
      const decision = applyCompletion(state.row, state.row.caller, RESULTS[hasEffect ? 'succeeded' : 'rejected']);
      if (hasEffect && decision.completion !== 'already_answered') state.effectCount = 1;
      writeDecision({ kind: 'run' }, decision);
    } else sendRequest(type, round);
    expect(state.effectCount).toBeOneOf([0, 1]);
  }
  while (state.invocations.length > 0) endInvocation(0, 'succeeded', true);
  return { state, sendRequest, endInvocation };
}

test.each([
  ['transactional', false],
  ['external', true],
])("in any order of requests and results, a step's replies match its effect: %s", (_, external) => {
  const property = fc.property(fc.array(actionArbitrary, { maxLength: 30, size: 'max' }), (actions) => {
    const { state, sendRequest, endInvocation } = simulateStep(external, actions);
    const { replies, row, effectCount } = state;
    const lastFailure = replies.findLast(({ kind, outcome }) => kind === 'run' && outcome === 'failed');
    const hasSucceeded = replies.some(({ kind, outcome }) => kind === 'run' && outcome === 'succeeded');
    if (replies.some(({ outcome }) => outcome === 'not_run')) expect(effectCount).toBe(0);
    if (row?.state === 'failed' && lastFailure && !lastFailure.unsure && isFinished(row)) expect(effectCount).toBe(0);
    if (hasSucceeded && !row.undo) expect(effectCount).toBe(1);
    if (row?.undo?.state === 'done') expect(effectCount).toBe(0);

    // Once the faults stop, an undo leaves no effect and a row that can be purged.
    state.now += 10_000;
    sendRequest('undo', 2);
    if (state.invocations.length > 0) endInvocation(0, 'succeeded', true);
    expect(replies.at(-1).outcome).toBeOneOf(['undone', 'not_run']);
    expect([state.effectCount, isFinished(state.row)]).toEqual([0, true]);
  });
  fc.assert(property, { seed: 7, numRuns: 3000 });
});
