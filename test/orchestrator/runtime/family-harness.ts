import { fanOut, step } from 'sagabox';
import { expect } from 'vitest';
import { z } from 'zod';
import { defineTestSaga, invokeState } from './harness.ts';

const signals = { go: z.object({}) };
export const waitForSignal = (target) => ({ on: { go: target } });
export const defineChildSaga = (states) => defineTestSaga(states, { name: 'child', signals });

/** Wraps `leaf` in `depth` sagas. The outermost runs the child, waits for `go`, and then runs `label`. */
export function nestSaga(leaf, depth, items = undefined) {
  let inner = leaf;
  for (let level = 1; level < depth; level++) {
    inner = defineTestSaga(
      { inner: invokeState('inner', 'done') },
      { name: `level${level}`, actors: { inner: step(inner) } },
    );
  }
  const invoke = items ? { input: ({ context }) => items.map((tag) => ({ ...context, tag })) } : {};
  return defineTestSaga(
    {
      inner: invokeState('inner', 'waiting', invoke),
      waiting: waitForSignal('labelling'),
      labelling: invokeState('label', 'done'),
    },
    { signals, actors: { inner: items ? fanOut(inner) : step(inner) } },
  );
}

/** Waits until `count` sagas named `child` match `condition`, and returns their ids. */
export async function waitForLeaves(harness, count, condition = `states = '{waiting}'`) {
  const query = `select id from sagabox_orchestrator.sagas where saga = 'child' and ${condition} order by id`;
  await expect.poll(() => harness.rows(query)).toHaveLength(count);
  return (await harness.rows(query)).map(({ id }) => id);
}

/** Runs the action as a dry run and then applies it, and checks that the results agree. */
export async function previewAndAct(harness, action, fields = {}, id = 's') {
  const { commands, remaining, inFlight } = await harness.act(action, { ...fields, dryRun: true }, id);
  const result = await harness.act(action, fields, id);
  expect(result).toMatchObject({ commands, remaining, inFlight });
  return result;
}

export const listNames = (steps) => steps.map(({ name }) => name).sort();
export const listEffectNames = async (harness) =>
  (await harness.listEffects()).map((effect) => effect.replace(/ [ab]$/, '')).sort();
