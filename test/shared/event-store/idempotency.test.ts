import { expect, test } from 'vitest';
import { createTestDatabase, createUniqueName, startService } from '../../helpers/database.ts';
import { append, createDeposit, createLedger, runInTransaction } from './bank.ts';
import { CREATE_VOTES_SQL, createTally, createVote } from './tally.ts';

test.for([true, false])('append refuses a used idempotencyKey with other events (append_size: %s)', async (hasSize) => {
  const { pool, rows } = await createTestDatabase();
  const ledger = await startService(createLedger(pool));
  const options = { expectedVersion: 1, idempotencyKey: 'request-1' };
  const note = { type: 'Noted', data: { text: '\0', by: 'ann' } };
  await append(pool, ledger, 'a', createDeposit(5));
  await append(pool, ledger, 'a', [createDeposit(1), note], options);
  // Rows stored by release 0.1.0 have no append_size.
  if (!hasSize) await rows('update sagabox_ledger.events set append_size = null');
  const otherAppends = [
    [createDeposit(2), note],
    [createDeposit(1), { ...note, type: 'Other' }],
    [createDeposit(1), { ...note, dataVersion: 2 }],
    [createDeposit(5), createDeposit(1), note],
    [createDeposit(1), note, note, note],
    [note],
    [],
  ];
  await runInTransaction(pool, async (tx) => {
    for (const events of otherAppends) {
      await expect(ledger.append(tx, 'a', events, options)).rejects.toMatchObject({ code: 'idempotency_conflict' });
    }
    const reordered = [createDeposit(1), { type: 'Noted', data: { by: 'ann', text: '\0' }, correlationId: 'retry' }];
    for (const expectedVersion of [1, 3, 'any']) {
      expect(await ledger.append(tx, 'a', reordered, { ...options, expectedVersion })).toEqual({
        version: 3,
        repeated: true,
      });
    }
  });
  expect(await ledger.read('a')).toHaveLength(3);
});

test('a self-listener reports a used idempotencyKey with other data, at any replica', async () => {
  const { url, rows } = await createTestDatabase();
  await rows(CREATE_VOTES_SQL);
  const topicPrefix = `${createUniqueName('self')}.`;
  const first = await startService(createTally(url, topicPrefix));
  const conflict = { code: 'idempotency_conflict' };
  const changedVote = { ...createVote('a', 1), data: { n: 9 } };
  const { id } = await first.publish(createVote('a', 1));
  await first.waitFor(id);
  await expect(first.publish(changedVote)).rejects.toMatchObject(conflict);
  expect(await first.publish(createVote('a', 1))).toEqual({ id });
  await first.stop();

  const second = await startService(createTally(url, topicPrefix));
  await second.publish(changedVote);
  await expect(second.waitFor(id)).rejects.toMatchObject(conflict);
  await second.waitFor((await second.publish(createVote('a', 2))).id);
  expect(await second.deadLetters.list({ limit: 5 })).toMatchObject([
    { reason: expect.stringContaining(conflict.code) },
  ]);
  const third = createTally(url, topicPrefix);
  await expect(third.waitFor(id).finally(() => third.stop())).rejects.toMatchObject(conflict);
  expect(await rows('select n from votes order by position')).toEqual([{ n: 1 }, { n: 2 }]);

  await expect(second.waitFor((await second.publish(createVote('a', -1))).id)).rejects.toMatchObject({
    code: 'dead_letter',
  });
  const blocked = await second.publish(createVote('a', 3));
  await expect
    .poll(() => second.waitFor(blocked.id, { timeoutMs: 0 }).catch((error) => error.message))
    .toMatch(/waits behind dead letter/);
});
