import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createActor, fromCallback } from 'xstate';
import { restoreEvent } from '../../../orchestrator/core/xstate/machine-effects.ts';
import { restoreContext, restoreOutput } from '../../../orchestrator/core/xstate/machine-state.ts';
import { sendEvent, startMachine } from '../../../orchestrator/core/xstate/xstate-adapter.ts';
import { buildValueMachine, describeValue, EVENT_TYPES, valueStatecharts } from './value-statecharts.ts';

const SAGA_ID = 'order-1';
const RUN_COUNT = Number(process.env.PARITY_RUNS ?? 150);
const SEED = Number(process.env.PARITY_SEED ?? 1);
const createInput = () => ({ approver: undefined, amount: 5 });

/** Runs `machine` in a live XState actor whose timers and steps are controlled by the test. */
function startLiveActor(machine) {
  const observed = { timers: [], emitted: [], logged: [] };
  const runningSteps = new Map();
  const work = fromCallback(({ input, self }) => {
    runningSteps.set(self, input);
    return () => runningSteps.delete(self);
  });
  const clock = {
    setTimeout: (fire, delayMs) => observed.timers[observed.timers.push({ fire, delayMs }) - 1],
    clearTimeout: (timer) => {
      observed.timers = observed.timers.filter((other) => other !== timer);
    },
  };
  const logger = (_, value) => observed.logged.push(value);
  const actor = createActor(machine.provide({ actors: { work } }), {
    id: SAGA_ID,
    input: createInput(),
    clock,
    logger,
  });
  actor.on('*', (event) => observed.emitted.push(event));
  actor.subscribe({ error: () => {} });
  // A state that is entered twice without an exit leaves an orphaned actor, which is not among the children.
  const getStepInputs = () =>
    new Map(Object.entries(actor.getSnapshot().children).map(([id, child]) => [id, runningSteps.get(child)]));
  return Object.assign(observed, { actor: actor.start(), getStepInputs });
}

/** Applies the effects of `transition`, and passes the state and the timers through JSON as the store does. */
function applyTransition(saga, { state, effects }) {
  saga.state = JSON.parse(JSON.stringify(state));
  for (const effect of effects) {
    // `cancel(id)` cancels every timer with that id. A live actor loses track of all but the last one.
    if (effect.type === 'timer' && effect.id && saga.timers.some(({ id }) => id === effect.id)) {
      saga.hasDuplicateTimerId = true;
    }
    if (effect.type === 'invoke') saga.stepInputs.set(effect.invocation.id, effect.input);
    else if (effect.type === 'stop') saga.stepInputs.delete(effect.invokeId);
    else if (effect.type === 'timer') saga.timers.push(JSON.parse(JSON.stringify(effect)));
    else if (effect.type === 'cancel') saga.timers = saga.timers.filter(({ id }) => id !== effect.id);
    else if (effect.type === 'emit') saga.emitted.push(effect.event);
    else saga.logged.push(effect.value);
  }
}

function summarize({ timers, stepInputs, emitted, logged }, { value, context, output, isDone }) {
  const pending = isDone ? {} : { delays: timers.map(({ delayMs }) => delayMs), stepInputs };
  const values = { value: JSON.stringify(value), context: describeValue(context), output: describeValue(output) };
  return { ...values, isDone, emitted, logged, ...pending };
}

function expectSameBehavior(saga, live) {
  if (saga.hasDuplicateTimerId) return;
  const { state } = saga;
  const snapshot = live.actor.getSnapshot();
  expect(snapshot.error).toBeUndefined();
  const stored = { context: restoreContext(state), output: restoreOutput(state), isDone: state.ending !== undefined };
  expect(summarize(saga, { value: state.value, ...stored })).toEqual(
    summarize({ ...live, stepInputs: live.getStepInputs() }, { ...snapshot, isDone: snapshot.status === 'done' }),
  );
}

/**
 * After a transition to the history of an active ancestor, a live actor can have active nodes that contradict its
 * state value. A restored snapshot, in XState as in Sagabox, does not have this defect.
 */
function hasConsistentNodes({ machine, value, _nodes }) {
  return new Set(_nodes).symmetricDifference(new Set(machine.resolveState({ value })._nodes)).size === 0;
}

test('a machine restored from JSON before each event computes the same values as a live XState actor', async () => {
  let comparisonCount = 0;
  const choices = fc.array(fc.noBias(fc.nat(9999)), { minLength: 20, maxLength: 20 });
  const property = fc.property(valueStatecharts, choices, (statechart, moves) => {
    const machine = buildValueMachine(statechart);
    const live = startLiveActor(machine);
    const saga = { timers: [], stepInputs: new Map(), emitted: [], logged: [] };
    applyTransition(saga, startMachine(machine, createInput(), SAGA_ID));
    expectSameBehavior(saga, live);

    for (const move of moves) {
      if (saga.state.ending || saga.hasDuplicateTimerId || !hasConsistentNodes(live.actor.getSnapshot())) return;
      const events = [
        ...[...EVENT_TYPES, 'reset'].map((type) => ({ type, move })),
        ...saga.stepInputs.keys().flatMap((actorId) => [
          { type: `xstate.done.actor.${actorId}`, output: { move }, actorId },
          { type: `xstate.error.actor.${actorId}`, error: { code: 'declined' }, actorId },
        ]),
      ];
      const index = move % (events.length + saga.timers.length);
      const timerIndex = index - events.length;
      const event = events[index] ?? restoreEvent(saga.timers.splice(timerIndex, 1)[0].event);
      const deliverToLiveActor = () =>
        timerIndex < 0 ? live.actor.send(event) : live.timers.splice(timerIndex, 1)[0].fire();
      let transition;
      try {
        transition = sendEvent(machine, saga.state, structuredClone(event), SAGA_ID);
      } catch (error) {
        deliverToLiveActor();
        expect(error.message).toMatch(/running in an inactive state/);
        expect(hasConsistentNodes(live.actor.getSnapshot())).toBe(false);
        return;
      }
      if (!transition) {
        // The saga compensates, and XState agrees that no onError is enabled.
        const selected = live.actor.logic.getTransitionData(live.actor.getSnapshot(), event);
        expect(event.type).toMatch(/^xstate\.error\.actor\./);
        expect(selected.filter(({ eventType }) => eventType !== '*')).toEqual([]);
        continue;
      }
      applyTransition(saga, transition);
      deliverToLiveActor();
      expectSameBehavior(saga, live);
      comparisonCount++;
    }
  });
  await fc.assert(property, { seed: SEED, numRuns: RUN_COUNT, endOnFailure: true });
  expect(comparisonCount).toBeGreaterThan(RUN_COUNT * 5);
}, 600_000);
