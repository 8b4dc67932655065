import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { createLatch } from '../../helpers/latch.ts';
import { createSagaHarness, defineTestSaga, invokeState } from './harness.ts';

const defineWaitingSaga = () =>
  defineTestSaga({ open: { on: { close: 'done' } } }, { signals: { close: z.object({}) } });

test('concurrent getSaga calls each return their own saga, beyond the byte limit of one read', async () => {
  const harness = await createSagaHarness([defineWaitingSaga()]);
  const ids = Array.from({ length: 50 }, (_, index) => `s${index}`);
  await Promise.all(ids.map((id) => harness.startSaga({ tag: id.padEnd(390_000, '.') }, id)));
  const [first, missing, duplicate, ...all] = await Promise.all(
    ['s0', 'none', 's0', ...ids].map((id) => harness.getSaga(id)),
  );
  expect(all.map(({ context }) => context.tag.split('.', 1)[0])).toEqual(ids);
  expect(missing).toBeUndefined();
  expect(duplicate).toEqual(first);
  expect(duplicate.context).not.toBe(first.context);
});

test('concurrent signals are each checked against their own saga and key', async () => {
  const harness = await createSagaHarness([defineWaitingSaga()]);
  const ids = ['a', 'NULL', '"{b},\\'];
  for (const id of ids) await harness.startSaga({}, id);
  const sendClose = (id, key) => harness.orchestrator.signal(id, { type: 'close' }, { key }).catch(({ code }) => code);
  await sendClose('a', 'NULL');
  const results = await Promise.all([
    sendClose('none'),
    sendClose('a', 'NULL'),
    sendClose('a'),
    sendClose(ids[1]),
    sendClose(ids[2], 'k'),
  ]);
  const accepted = { duplicate: false };
  expect(results).toEqual(['unknown_saga', { duplicate: true }, 'saga_ended', accepted, accepted]);
});

test('a wait that begins after a retry is not ended by a slow read from before it', async () => {
  let isBroken = true;
  const guard = () => {
    if (isBroken) throw new Error('broken');
    return true;
  };
  const harness = await createSagaHarness([
    defineTestSaga({ a: invokeState('quote', { guard, target: 'b' }), b: invokeState('charge', 'done') }),
  ]);
  await harness.startSaga();
  await harness.waitForState({ status: 'parked' });
  const { store } = harness.orchestrator.runtime;
  const [load, readLatch, resultLatch] = [store.load.bind(store), createLatch(), createLatch()];
  vi.spyOn(store, 'load').mockImplementationOnce(async (ids) => {
    const loaded = await load(ids);
    readLatch.open();
    await resultLatch.opened;
    return loaded;
  });
  const earlierWait = harness.waitForCompletion();
  await readLatch.opened;
  isBroken = false;
  const charge = harness.intercept({ command: 'charge' });
  await harness.act('retry');
  const laterWait = harness.waitForCompletion();
  await charge.waitForMessages();
  resultLatch.open();
  await earlierWait;
  await charge.release();
  expect((await laterWait).status).toBe('completed');
});
