import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { StepList } from '../../../orchestrator/core/step-list.ts';

const isEven = ({ round }) => round % 2 === 0;
const getScore = ({ round }) => (round < 2 ? Infinity : round);
const getRound = ({ round }) => round;
const getKey = ({ round }) => (round < 2 ? undefined : round);

const indexes = fc.oneof(fc.nat(40), fc.nat(1100), fc.nat(200_000));
/** An edit without `round` deletes the step at `index`. */
const edits = fc.array(fc.record({ index: indexes, round: fc.option(fc.nat(9), { nil: undefined, freq: 3 }) }));

function expectSameQueries(list, steps, startIndex) {
  expect([...list]).toEqual(steps);
  expect(list.size).toBe(steps.length);
  expect(list.find(isEven)).toBe(steps.find(isEven));
  expect(list.filter(isEven, startIndex)).toEqual(steps.filter((step) => isEven(step) && step.index >= startIndex));
  for (const key of [0, 2, 5, 9])
    expect(list.findByKey(getKey, key, startIndex)).toBe(
      steps.find((step) => getKey(step) === key && step.index >= startIndex),
    );
  expect(list.filterByScore(getScore, 4)).toEqual(steps.filter((step) => getScore(step) <= 4));
  const scoredSteps = steps.filter((step) => getScore(step) < Infinity);
  expect(list.findMin(getScore)).toBe(scoredSteps.toSorted((a, b) => a.round - b.round)[0]);
  expect(list.sum(getRound)).toBe(steps.reduce((sum, { round }) => sum + round, 0));
}

test('a StepList answers as an array does, and a draft leaves earlier versions unchanged', async () => {
  const property = fc.property(fc.array(edits, { maxLength: 6 }), indexes, (drafts, startIndex) => {
    const stepsByIndex = new Map();
    const listSteps = () => [...stepsByIndex.values()].sort((a, b) => a.index - b.index);
    let list = StepList.EMPTY;
    for (const draftEdits of drafts) {
      const [previous, previousSteps] = [list, listSteps()];
      list = previous.createDraft();
      for (const { index, round } of draftEdits) {
        if (round === undefined) {
          list.delete(index);
          stepsByIndex.delete(index);
          continue;
        }
        const step = { index, round: 0 };
        list.set(step);
        stepsByIndex.set(index, step);
        // A draft's step may change after a query has read it.
        list.sum(getRound);
        step.round = round;
      }
      expectSameQueries(list.seal(), listSteps(), startIndex);
      expectSameQueries(previous, previousSteps, startIndex);
      expect(list.listChanges(previous)).toEqual(listSteps().filter((step) => !previousSteps.includes(step)));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test('findByKey reads a few leaves of a long StepList, whichever key it is given', () => {
  const count = 10_000;
  // The last step has the key of the first, as a retried fan-out item does.
  const list = StepList.from(Array.from({ length: count + 1 }, (_, index) => ({ index, round: index % count })));
  const getCountedKey = vi.fn(getRound);
  list.findByKey(getCountedKey, -1);
  getCountedKey.mockClear();
  expect([0, 5000, 9000].map((key) => list.findByKey(getCountedKey, key, 1).index)).toEqual([count, 5000, 9000]);
  expect(getCountedKey.mock.calls.length).toBeLessThan(200);
});

test('a sealed StepList refuses a change, and has no step at an invalid index', () => {
  const list = StepList.from([{ index: 0 }]);
  expect(() => list.set({ index: 1 })).toThrow(/sealed/);
  expect([undefined, -1, 0.5, 32, Number.NaN].map((index) => list.get(index))).toEqual(Array(5).fill(undefined));
});
