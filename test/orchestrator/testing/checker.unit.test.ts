import { defineCommand, failedWith, failureDetails, fanOut, step } from 'sagabox';
import { checkSaga, scenario } from 'sagabox/testing';
import { describe, expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { COMPLETE_ONLY, createBranch, DEFECTIVE_SAGAS, defineChildSaga } from './defective-sagas.ts';
import {
  charge,
  createInvoke,
  DAY,
  defineTestSaga,
  input,
  notify,
  Order,
  order,
  outputs,
  ref,
  reserve,
  trip,
} from './sagas.ts';

const checkWithSamples = (saga, overrides = {}) => checkSaga(saga, { input, outputs, ...overrides });
const getFindingKinds = ({ findings }) => [...new Set(findings.map(({ kind }) => kind))];
const NO_FINDINGS = { ok: true, exhaustive: true, findings: [] };
const findDefectiveSaga = (name) => DEFECTIVE_SAGAS.find(([description]) => description.startsWith(name))[3];

describe.each(DEFECTIVE_SAGAS)('%s', (_, kind, message, saga) => {
  test(`is reported only as ${kind}, with a trace that replays`, async () => {
    const result = await checkWithSamples(saga);
    expect(result.ok).toBe(false);
    expect(getFindingKinds(result)).toEqual([kind]);
    expect(result.findings[0].message).toMatch(message);
    for (const finding of result.findings) {
      const trace = JSON.parse(JSON.stringify(finding.trace));
      if (kind === 'unreachable_state') expect(trace).toEqual([]);
      else expect(reproducesFinding(saga, finding, trace)).toBe(true);
    }
  });
});

/** Whether replaying `trace` leaves the saga in the condition that the finding describes. */
function reproducesFinding(saga, { kind, message }, trace) {
  const run = scenario(saga);
  if (/"order" throws on its start/.test(message)) {
    expect(() => run.replay(trace)).toThrow(/boom/);
    return true;
  }
  const { status, steps, failure, timers } = run.replay(trace).saga;
  const hasStepWithStatus = (expectedStatus) => steps.some((candidate) => candidate.status === expectedStatus);
  if (/its start/.test(message)) return failure.code === 'child_failed';
  if (/stops waiting/.test(message)) return hasStepWithStatus('fencing');
  if (/fails its schema/.test(message)) return !Order.safeParse(steps.at(-1).input).success;
  if (/parks|throws|never stops/.test(message)) return status === 'parked';
  if (kind === 'dead_end') return timers.length === 0 && run.expectNothing().saga.status === 'running';
  return run.advance(kind === 'endless_loop' ? 1000 : { days: 3 }).saga.status === 'running';
}

test('a trace is the shortest, and its times are the earliest possible', async () => {
  const { findings } = await checkWithSamples(findDefectiveSaga('a deadline that reaches shipping'));
  expect(findings[0].trace.map(({ atMs, text }) => [atMs, text])).toEqual([
    [0, 'start'],
    [30_001, 'charge: succeeded'],
    [60_000, 'after 60000 in working'],
  ]);
});

describe('a correct saga has no findings', () => {
  test('reserve, charge, ship', async () => {
    const result = await checkWithSamples(order);
    expect(result).toMatchObject(NO_FINDINGS);
    expect(result.explored).toBeGreaterThan(10);
  });

  test('parallel steps, a fan-out, an approval with a deadline, a loop, and a pivot with its own timeout', async () => {
    expect(
      await checkWithSamples(trip, {
        outputs: { ...outputs, flight: [ref], book: [ref], tours: [({ sku }) => ({ ref: sku })] },
      }),
    ).toMatchObject(NO_FINDINGS);
  });

  test('a step after the pivot that is retried until it succeeds', async () => {
    const saga = defineTestSaga(
      {
        shipping: { invoke: createInvoke('ship', 'charging') },
        charging: { invoke: createInvoke('charge', 'placed', { onError: 'resting' }) },
        resting: { after: { 1000: 'charging' } },
      },
      COMPLETE_ONLY,
    );
    expect(await checkWithSamples(saga)).toMatchObject(NO_FINDINGS);
  });

  test('a deadline counts as reachable exactly when the timeouts inside it leave time', async () => {
    const defineDeadlineSaga = (timeoutMs) =>
      defineTestSaga(
        {
          outer: {
            initial: 'charging',
            after: { 60000: 'declined' },
            states: {
              charging: { invoke: createInvoke('charge', 'waiting') },
              waiting: { after: { 5000: '#order.placed' } },
            },
          },
        },
        { root: { id: 'order' }, actors: { charge: step(charge, { timeoutMs }) } },
      );
    expect(getFindingKinds(await checkWithSamples(defineDeadlineSaga(54_999)))).toEqual(['unreachable_state']);
    expect(await checkWithSamples(defineDeadlineSaga(55_001))).toMatchObject(NO_FINDINGS);
  });

  test('polling every minute for 30 days, although a defect after such a loop is still found', async () => {
    const definePollingSaga = (deadline, expired) =>
      defineTestSaga(
        {
          polling: {
            initial: 'asking',
            after: { [deadline]: expired },
            on: { stop: 'placed' },
            states: {
              asking: { invoke: createInvoke('notify', 'resting', { onError: 'resting' }) },
              resting: { after: { 60000: 'asking' } },
            },
          },
          ...(expired === 'stuck' && { stuck: {} }),
        },
        { ...COMPLETE_ONLY, signals: { stop: z.object({}) }, actors: { notify: step(notify, { timeoutMs: 5000 }) } },
      );
    expect(await checkWithSamples(definePollingSaga(30 * DAY, 'placed'))).toMatchObject(NO_FINDINGS);
    const defective = definePollingSaga(DAY / 24, 'stuck');
    const [{ kind, trace }] = (await checkWithSamples(defective)).findings;
    expect([kind, scenario(defective).replay(trace).saga.state]).toEqual(['dead_end', 'stuck']);
  });

  test('a wait that is tagged waitsForever, and a state that is only passed through', async () => {
    const saga = defineTestSaga(
      { choosing: { always: 'waiting' }, waiting: { tags: 'waitsForever', on: { approve: 'placed' } } },
      { ...COMPLETE_ONLY, signals: { approve: z.object({}) } },
    );
    expect(await checkWithSamples(saga)).toMatchObject(NO_FINDINGS);
  });

  test('children that share an exclusive key, inside a parent that has its own', async () => {
    const inner = defineChildSaga(
      { charging: { invoke: createInvoke('charge', 'placed') } },
      { exclusiveKey: ({ sku }) => sku },
    );
    const saga = defineTestSaga(
      {
        calling: {
          invoke: { src: 'inner', input: ({ context }) => [context, context], onDone: 'placed' },
          after: { [DAY]: 'declined' },
        },
      },
      { actors: { inner: fanOut(inner) }, exclusiveKey: () => 'parent' },
    );
    expect(await checkWithSamples(saga)).toMatchObject(NO_FINDINGS);
  });

  test('parallel branches that complete in any order share states', async () => {
    const both = {
      type: 'parallel',
      states: { a: createBranch('reserve'), b: createBranch('charge'), c: createBranch('notify') },
      onDone: 'placed',
    };
    expect(await checkWithSamples(defineTestSaga({ both }, COMPLETE_ONLY))).toMatchObject({
      ...NO_FINDINGS,
      states: 7,
    });
  });
});

describe('samples', () => {
  const defineVerdictSaga = (schema) =>
    defineTestSaga(
      {
        waiting: {
          on: { verdict: [{ guard: ({ event }) => event.says === 'yes', target: 'placed' }, 'declined'] },
          after: { [DAY]: 'declined' },
        },
      },
      { signals: { verdict: z.object({ says: schema }) } },
    );

  test.each([
    ['a list', [{ type: 'verdict', says: 'yes' }]],
    ['lists by type', { verdict: [{ says: 'no' }, { says: 'yes' }] }],
    ['whole events by type', { verdict: [{ type: 'verdict', says: 'yes' }] }],
    ['one for each type', { verdict: { says: 'yes' } }],
  ])('signals may be %s', async (_, signals) => {
    expect(await checkWithSamples(defineVerdictSaga(z.string()), { signals })).toMatchObject(NO_FINDINGS);
  });

  test('a signal with no sample gets each choice of its schema', async () => {
    expect(await checkWithSamples(defineVerdictSaga(z.enum(['no', 'yes'])))).toMatchObject(NO_FINDINGS);
    await expect(checkWithSamples(defineVerdictSaga(z.string().regex(/^y/)))).rejects.toThrow(
      /sample of signal "verdict"/,
    );
  });

  test('a rejection gets details from its schema, unless it is given some', async () => {
    const guard = ({ event }) => failureDetails(charge, 'declined', event.error)?.reason === 'fraud';
    const saga = defineTestSaga({
      charging: { invoke: createInvoke('charge', 'placed', { onError: { guard, target: 'declined' } }) },
    });
    expect(getFindingKinds(await checkWithSamples(saga))).toEqual(['unreachable_state']);
    const rejections = { charge: [{ code: 'declined', details: { reason: 'fraud' } }] };
    expect(await checkWithSamples(saga, { rejections })).toMatchObject(NO_FINDINGS);
  });

  test.each([failedWith(reserve, 'out_of_stock'), ({ event }) => event.error.code === 'out_of_stock'])(
    'a command that declares no rejections is tried with the codes that its guards look for',
    async (guard) => {
      const saga = defineTestSaga({
        reserving: { invoke: createInvoke('reserve', 'placed', { onError: { guard, target: 'declined' } }) },
      });
      expect(await checkWithSamples(saga)).toMatchObject(NO_FINDINGS);
    },
  );

  test('a command with no output needs no sample, and several inputs are checked together', async () => {
    const ping = defineCommand({ participant: 'mail', name: 'ping', input: Order });
    const always = [{ guard: ({ context }) => context.cents > 1000, target: 'declined' }, 'pinging'];
    const saga = defineTestSaga(
      { choosing: { always }, pinging: { invoke: createInvoke('ping', 'placed') } },
      { actors: { ping: step(ping) } },
    );
    expect(getFindingKinds(await checkSaga(saga, { input }))).toEqual(['unreachable_state']);
    expect(await checkSaga(saga, { inputs: [input, { ...input, cents: 2000 }] })).toMatchObject(NO_FINDINGS);
  });

  test.each([
    [{ outputs: { reserve: [ref] } }, /needs an output sample for step "charge".*outputs: \{ charge: \[sample\] \}/],
    [{ outputs: { ...outputs, ship: [{}] } }, /output sample of step "ship" is invalid: ref/],
    [{ outputs: { ...outputs, ship: ref } }, /outputs\.ship: Expected a list/],
    [{ input: { sku: 'tea' } }, /input sample of saga "order" is invalid: cents/],
    [{ signals: [{ type: 'approve' }] }, /no signal "approve"/],
    [{ output: {} }, /Unrecognized key: "output"/],
  ])('a missing or wrong one is an error that names it: %j', async (options, message) => {
    await expect(checkWithSamples(order, options)).rejects.toThrow(message);
  });
});

describe('a search bound', () => {
  const defineCountingSaga = (onDone) =>
    defineTestSaga(
      {
        trying: {
          entry: assign({ tries: ({ context }) => (context.tries ?? 0) + 1 }),
          invoke: createInvoke('notify', onDone, { onError: 'again' }),
        },
        again: { always: 'trying' },
      },
      { finalStates: onDone === 'placed' ? COMPLETE_ONLY.finalStates : {} },
    );

  test('is reported, and is never ok', async () => {
    const result = await checkWithSamples(defineCountingSaga('placed'), { maxMoves: 150 });
    expect(result).toMatchObject({ ok: false, exhaustive: false });
    expect(result.findings).toMatchObject([
      { kind: 'bound_reached', message: expect.stringContaining('maxMoves (150)') },
    ]);
    expect(await checkWithSamples(order, { maxStates: 1 })).toMatchObject({
      ok: false,
      findings: [{ kind: 'bound_reached' }],
    });
  });

  test('that is reached by a loop with no exit is also reported as an endless loop', async () => {
    expect(getFindingKinds(await checkWithSamples(defineCountingSaga('again'), { maxMoves: 150 }))).toEqual([
      'bound_reached',
      'endless_loop',
    ]);
  });
});
