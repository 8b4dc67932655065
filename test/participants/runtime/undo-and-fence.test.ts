import { Rejection } from 'sagabox';
import { describe, expect, test } from 'vitest';
import { createLatch } from '../../helpers/latch.ts';
import { useSharedDatabase } from './harness.ts';
import { FAST_RETRY, POOL_VARIANTS, startTransactionalParticipant } from './transactional-harness.ts';

describe.each(POOL_VARIANTS)('on %s', (_, poolOptions, commandPath) => {
  const database = useSharedDatabase(poolOptions, commandPath);

  test('an undo compensates once, with the stored output', async () => {
    const harness = await startTransactionalParticipant(database);
    await harness.sendAndWait('a');
    expect(await harness.sendAndWait('a', { kind: 'undo', succeeded: true, output: { n: 99 } })).toMatchObject({
      outcome: 'undone',
    });
    expect(await harness.sendAndWait('a', { kind: 'undo', succeeded: true, round: 1 })).toMatchObject({
      outcome: 'undone',
    });
    await harness.sendAndWait('a');
    expect(await harness.getEffects('a')).toEqual(['run', 'undo 1']);
  });

  test('an undo does not wait for a hung command, whose writes then roll back', async () => {
    const [entered, resume] = [createLatch(), createLatch()];
    const harness = await startTransactionalParticipant(database, (harness) => ({
      async run(_input, { client, sagaId }) {
        const output = await harness.insertEffect(client, sagaId);
        entered.open();
        await resume.opened;
        return output;
      },
    }));
    const sent = harness.send('a');
    await entered.opened;
    expect(await harness.sendAndWait('a', { kind: 'undo' })).toMatchObject({ outcome: 'not_run' });
    resume.open();
    await sent;
    expect(await harness.waitForReply('a')).toMatchObject({ outcome: 'not_run' });
    expect(await harness.getEffects('a')).toEqual([]);
  });

  test('an undo before its command compensates nothing and refuses the command, in any round', async () => {
    const harness = await startTransactionalParticipant(database);
    expect(await harness.sendAndWait('a', { kind: 'undo' })).toMatchObject({ outcome: 'not_run' });
    expect(await harness.sendAndWait('a', { round: 3 })).toMatchObject({ outcome: 'not_run' });
    expect(await harness.getEffects('a')).toEqual([]);
    expect(await harness.sendAndWait('a', { kind: 'undo', succeeded: true, output: { n: 7 } })).toMatchObject({
      outcome: 'undone',
    });
    expect(await harness.getEffects('a')).toEqual(['undo 7']);
  });

  test('a higher round skips a long backoff, and an undo supersedes pending retries', async () => {
    let isFailing = true;
    const harness = await startTransactionalParticipant(database, () => ({
      retry: { baseMs: 3_600_000 },
      run: () => (isFailing ? Promise.reject(new Error('down')) : { n: 1 }),
    }));
    await Promise.all([harness.send('a'), harness.send('b')]);
    const waitingRowsSql = `select from ${harness.schema}.inbox_pending where attempts = 1`;
    await expect.poll(() => database.rows(waitingRowsSql)).toHaveLength(2);
    isFailing = false;
    expect(await harness.sendAndWait('a', { round: 1 })).toMatchObject({ outcome: 'succeeded' });
    expect(await harness.sendAndWait('b', { kind: 'undo' })).toMatchObject({ outcome: 'not_run' });
    await database.rows(`update ${harness.schema}.inbox_pending set due_at = now() where attempts = 1`);
    expect(await harness.waitForReply('b')).toMatchObject({ outcome: 'not_run' });
  });

  test('a failed undo stays failed until a higher round, and close ends it with no compensation', async () => {
    let undoError = new Error('down');
    const harness = await startTransactionalParticipant(database, (harness) => ({
      retry: FAST_RETRY,
      async compensate(_input, { client, sagaId }) {
        await harness.insertEffect(client, sagaId, 'undo');
        if (undoError) throw undoError;
      },
    }));
    await Promise.all([harness.sendAndWait('a'), harness.sendAndWait('b')]);
    expect((await harness.sendAndWait('a', { kind: 'undo' })).error.code).toBe('retries_exhausted');
    expect(new Set(harness.getReplies('a', 'undo').map(({ attempt }) => attempt))).toEqual(new Set([1, 2, undefined]));
    undoError = new Rejection('already_shipped');
    expect((await harness.sendAndWait('b', { kind: 'undo' })).error.code).toBe('already_shipped');
    expect(harness.getReplies('b', 'undo')).toHaveLength(1);
    undoError = undefined;
    expect(await harness.sendAndWait('a', { kind: 'undo' })).toMatchObject({ outcome: 'failed' });
    expect(await harness.sendAndWait('a', { kind: 'undo', round: 1 })).toMatchObject({ outcome: 'undone' });
    expect(await harness.sendAndWait('b', { kind: 'close' })).toMatchObject({ outcome: 'undone' });
    expect(await harness.sendAndWait('b', { kind: 'undo', round: 1, succeeded: true })).toMatchObject({
      outcome: 'undone',
    });
    expect([await harness.getEffects('a'), await harness.getEffects('b')]).toEqual([['run', 'undo'], ['run']]);
  });

  test('a fence reports whether the step ran, and stops later rounds', async () => {
    const harness = await startTransactionalParticipant(database, () => ({
      run: ({ sku }) => (sku === 'ok' ? { n: 1 } : new Rejection('no')),
    }));
    await Promise.all([harness.sendAndWait('ok'), harness.sendAndWait('rejected')]);
    expect(await harness.sendAndWait('ok', { kind: 'fence' })).toMatchObject({
      outcome: 'succeeded',
      output: { n: 1 },
    });
    expect(await harness.sendAndWait('rejected', { kind: 'fence' })).toMatchObject({ outcome: 'not_run' });
    expect(await harness.sendAndWait('rejected', { round: 1 })).toMatchObject({ outcome: 'not_run' });
  });
});
