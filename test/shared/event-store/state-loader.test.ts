import { expect, test } from 'vitest';
import { createTestDatabase, startService } from '../../helpers/database.ts';
import { range } from '../messaging/outbox/harness.ts';
import { append, createDeposit, createLedger } from './bank.ts';

async function createFixture() {
  const { pool } = await createTestDatabase();
  const ledger = await startService(createLedger(pool));
  const appendDeposits = (count) =>
    append(
      pool,
      ledger,
      'a',
      range(count).map(() => createDeposit(1)),
    );
  await appendDeposits(150);
  return { appendDeposits, loadState: async (reducer) => (await ledger.load('a', reducer)).state };
}

test('reducers with one name and text but different captured values never share a snapshot', async () => {
  const { loadState } = await createFixture();
  const createReducer = (rate, start, version) => ({
    name: 'converted',
    version,
    initial: () => start,
    apply: (sum, { data }) => sum + rate * data.cents,
  });
  expect(await loadState(createReducer(1, 0, undefined))).toBe(150);
  expect(await loadState(createReducer(2, 0, undefined))).toBe(300);
  expect(await loadState(createReducer(3, 0, 'rate 3'))).toBe(450);
  expect(await loadState(createReducer(4, 0, 'rate 4'))).toBe(600);
  expect(await loadState(createReducer(4, 1, 'rate 4'))).toBe(601);
});

test('a state that JSON would change gets no snapshot', async () => {
  const { loadState, appendDeposits } = await createFixture();
  const withUndefined = {
    name: 'approvals',
    version: 1,
    initial: () => ({ legal: undefined }),
    apply: (state) => state,
  };
  const withAlias = {
    name: 'alias',
    version: 1,
    initial() {
      const current = { count: 0 };
      return { current, all: [current] };
    },
    apply(state) {
      state.current.count++;
      return state;
    },
  };
  await loadState(withUndefined);
  await loadState(withAlias);
  await appendDeposits(1);
  expect(Object.keys(await loadState(withUndefined))).toEqual(['legal']);
  expect((await loadState(withAlias)).all).toEqual([{ count: 151 }]);
});
