import { Rejection } from 'sagabox';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CompletionClient } from '../../../participants/completion-client.ts';
import { MAX_EARLY_ANSWERS } from '../../../participants/store/completion-keys.ts';
import { startService } from '../../helpers/database.ts';
import { createIds, createParticipantHarness, useSharedDatabase } from './harness.ts';

const database = useSharedDatabase({ pipeline: true });

/** `run` defers with the saga's id as its key, and `compensate` with `refund <id>`. */
async function startParticipant(handler = {}, options = {}) {
  const harness = await createParticipantHarness(database);
  const command = harness.defineCommand();
  const undos = [];
  const participant = harness.createParticipant(options).handleExternal(command, {
    run: ({ sku }, { defer }) => defer({ key: sku }),
    compensate({ sku }, { defer, output, completionToken }) {
      undos.push({ output, completionToken });
      return defer({ key: `refund ${sku}` });
    },
    ...handler,
  });
  const service = await startService(participant);
  return { ...harness, command, service, undos, answer: (...args) => service.completeByKey(command, ...args) };
}

describe('completeByKey', () => {
  test('completes a deferred step once, with an output or a rejection', async () => {
    const harness = await startParticipant();
    for (const id of ['a', 'b']) expect((await harness.sendAndWait(id)).outcome).toBe('deferred');
    await expect(harness.answer('a', { n: 'one' })).rejects.toMatchObject({ code: 'invalid_output' });
    expect([await harness.answer('a', { n: 1 }), await harness.answer('a', { n: 2 })]).toEqual([
      'accepted',
      'already_answered',
    ]);
    await harness.answer('b', new Rejection('declined'));
    expect(await harness.waitForReply('a', 'run', 1)).toMatchObject({ outcome: 'succeeded', output: { n: 1 } });
    expect(await harness.waitForReply('b', 'run', 1)).toMatchObject({ error: { code: 'declined' } });
  });

  test('keeps the first answer that arrives before its step, across a restart', async () => {
    const harness = await startParticipant();
    expect([await harness.answer('a', { n: 1 }), await harness.answer('a', { n: 2 })]).toEqual([
      'kept',
      'already_answered',
    ]);
    await harness.service.stop();
    await harness.service.start();
    await harness.send('a');
    expect(await harness.waitForReply('a', 'run', 1)).toMatchObject({ outcome: 'succeeded', output: { n: 1 } });
  });

  test('loses no answer that races with its step', async () => {
    const answers = [];
    const harness = await startParticipant({
      run({ sku }, { defer }) {
        answers.push(harness.answer(sku, { n: 1 }));
        return defer({ key: sku });
      },
    });
    const ids = createIds(40);
    await Promise.all(ids.map(async (id) => harness.send(id)));
    for (const id of ids) expect((await harness.waitForReply(id, 'run', 1)).outcome).toBe('succeeded');
    expect(await Promise.all(answers)).not.toContain('already_answered');
  });

  test('writes concurrent deferrals and answers in shared transactions, and gives each answer its own result', async () => {
    const ids = createIds(20);
    const allRunning = Promise.withResolvers();
    let runCount = 0;
    const harness = await startParticipant({
      async run({ sku }, { defer }) {
        if (++runCount === ids.length) allRunning.resolve();
        await allRunning.promise;
        return defer({ key: sku });
      },
    });
    const countTransactions = async () =>
      (await database.rows(`select distinct xmin::text from ${harness.schema}.processed_steps`)).length;
    await Promise.all(ids.map((id) => harness.sendAndWait(id)));
    expect(await countTransactions()).toBeLessThanOrEqual(2);
    const completions = await Promise.all(ids.map((id, n) => harness.answer(id, { n })));
    expect(completions).toEqual(ids.map(() => 'accepted'));
    expect(await countTransactions()).toBe(1);
    for (const [n, id] of ids.entries()) expect((await harness.waitForReply(id, 'run', 1)).output).toEqual({ n });
  });

  test('isolates an invalid, repeated or locked key from the other answers of its batch', async () => {
    const harness = await startParticipant();
    await Promise.all(['a', 'b'].map((id) => harness.sendAndWait(id)));
    const results = await Promise.all([
      harness.answer('a', { n: 1 }),
      harness.answer('a', { n: 2 }),
      harness.answer('b', { n: 'one' }).catch(({ code }) => code),
      harness.answer('early', { n: 3 }),
    ]);
    expect(results).toEqual(['accepted', 'already_answered', 'invalid_output', 'kept']);
    const tx = await database.pool.connect();
    onTestFinished(() => tx.release(true));
    await tx.query('begin');
    await harness.answer('locked', { n: 4 }, { tx });
    const lockedAnswer = harness.answer('locked', { n: 5 });
    expect(await harness.answer('b', { n: 6 })).toBe('accepted');
    await tx.query('commit');
    expect(await lockedAnswer).toBe('already_answered');
  });

  test.each(['key', 'token'])('answers by %s that wait for a transaction leave the pool to others', async (mode) => {
    const tokensById = {};
    const harness = await startParticipant({
      run({ sku }, { defer, completionToken }) {
        tokensById[sku] = completionToken;
        return defer({ key: sku });
      },
    });
    const answer = (id, options) =>
      mode === 'key'
        ? harness.answer(id, { n: 1 }, options)
        : harness.service.complete(tokensById[id], { n: 1 }, options);
    await Promise.all(['locked', 'free'].map((id) => harness.sendAndWait(id)));
    const tx = await database.pool.connect();
    onTestFinished(() => tx.release(true));
    await tx.query('begin');
    await answer('locked', { tx });
    const duplicates = Array.from({ length: 2 * database.pool.options.max }, () => answer('locked'));
    expect(await answer('free')).toBe('accepted');
    await tx.query('commit');
    expect(new Set(await Promise.all(duplicates))).toEqual(new Set(['already_answered']));
  });

  test('commits and rolls back with the transaction of a client that has no handlers', async () => {
    const harness = await startParticipant();
    const client = new CompletionClient({ pool: database.pool, commands: [harness.command] });
    const tx = await database.pool.connect();
    onTestFinished(() => client.close().finally(() => tx.release()));
    await tx.query('begin');
    await client.completeByKey(harness.command, 'a', { n: 1 }, { tx });
    await tx.query('rollback; begin');
    expect(await client.completeByKey(harness.command, 'a', { n: 2 }, { tx })).toBe('kept');
    void harness.send('a');
    expect((await harness.sendAndWait('other')).outcome).toBe('deferred');
    await tx.query('commit');
    expect((await harness.waitForReply('a', 'run', 1)).output).toEqual({ n: 2 });
    await harness.sendAndWait('a', { kind: 'undo' });
    expect(await client.complete(harness.undos[0].completionToken)).toBe('accepted');
    expect((await harness.waitForReply('a', 'undo', 1)).outcome).toBe('undone');
  });

  test('dead-letters an answer that no step takes, deletes a key with its step, and bounds the answers', async () => {
    const harness = await startParticipant({}, { retentionMs: 100 });
    await harness.sendAndWait('a');
    await harness.answer('a', { n: 1 });
    await harness.answer('unknown', { n: 1 }, { ttlMs: 1 });
    await harness.answer('outlives the retention', { n: 1 });
    await expect.poll(() => harness.countRows('completion_keys')).toBe(0);
    await expect.poll(() => harness.service.metrics.metrics()).toMatch(/sagabox_early_answers_expired_total\{.*\} 2/);
    await expect.poll(() => harness.service.deadLetters.count()).toBe(2);
    const deadLetters = await harness.service.deadLetters.list();
    expect(deadLetters[0].reason).toMatch(/^answer_expired/);
    await harness.sendAndWait('unknown');
    for (const { id } of deadLetters) await harness.service.deadLetters.replay(id);
    expect(await harness.waitForReply('unknown', 'run', 1)).toMatchObject({ outcome: 'succeeded', output: { n: 1 } });
    await expect.poll(() => harness.service.deadLetters.count()).toBe(1);
    await database.rows(`insert into ${harness.schema}.completion_keys (command, key, expires_at)
      select 'work', n, 'infinity' from generate_series(1, ${MAX_EARLY_ANSWERS}) n`);
    await expect(harness.answer('b', { n: 1 })).rejects.toMatchObject({ code: 'too_many_early_answers' });
  });

  test('fails a step that defers with an undefined key, or with the key of a waiting step', async () => {
    const harness = await startParticipant({
      run: ({ sku }, { defer }) => defer({ key: sku === 'c' ? undefined : 'same' }),
    });
    await harness.sendAndWait('a');
    for (const id of ['b', 'c'])
      expect(await harness.sendAndWait(id)).toMatchObject({ error: { code: 'invalid_output' }, unsure: true });
  });
});

describe('an undo that defers', () => {
  test('is undone only when its answer arrives, and calls compensate again only in a new round', async () => {
    const harness = await startParticipant();
    await harness.sendAndWait('a');
    await harness.answer('a', { n: 1 });
    for (const _copy of [1, 2]) expect((await harness.sendAndWait('a', { kind: 'undo' })).outcome).toBe('deferred');
    await harness.answer('refund a', new Rejection('account_closed'));
    expect((await harness.waitForReply('a', 'undo', 2)).error.code).toBe('account_closed');
    expect((await harness.sendAndWait('a', { kind: 'undo', round: 1 })).outcome).toBe('deferred');
    expect([await harness.answer('refund a'), await harness.answer('refund a')]).toEqual([
      'accepted',
      'already_answered',
    ]);
    expect(await harness.waitForReply('a', 'undo', 4)).toMatchObject({ outcome: 'undone', round: 1 });
    expect(harness.undos).toHaveLength(2);
  });

  test('takes an answer that arrived first, by key or by token', async () => {
    const harness = await startParticipant({
      run: () => ({ n: 1 }),
      async compensate({ sku }, { defer, completionToken }) {
        await (sku === 'token' ? harness.service.complete(completionToken) : harness.answer('refund'));
        return sku === 'token' ? defer() : defer({ key: 'refund' });
      },
    });
    for (const id of ['token', 'key']) {
      await harness.sendAndWait(id);
      await harness.send(id, { kind: 'undo' });
      await expect.poll(() => harness.getReplies(id, 'undo').at(-1)?.outcome).toBe('undone');
    }
  });

  test("is not confirmed by a repeat of its command's answer under the same key", async () => {
    const harness = await startParticipant({ compensate: ({ sku }, { defer }) => defer({ key: sku }) });
    await harness.sendAndWait('a');
    await harness.answer('a', { n: 1 });
    await harness.sendAndWait('a', { kind: 'undo' });
    expect([await harness.answer('a', { n: 1 }), await harness.answer('a')]).toEqual(['already_answered', 'accepted']);
  });

  test('runs again if the command is answered late, and becomes a dead letter if that is rejected', async () => {
    const harness = await startParticipant();
    await harness.sendAndWait('a');
    await harness.sendAndWait('a', { kind: 'undo' });
    await harness.answer('refund a');
    expect(await harness.answer('a', { n: 7 })).toBe('compensating');
    expect((await harness.waitForReply('a', 'undo', 2)).outcome).toBe('deferred');
    expect(harness.undos.map(({ output }) => output)).toEqual([undefined, { n: 7 }]);
    await harness.answer('refund a', new Rejection('account_closed'));
    await expect.poll(() => harness.countRows('inbox_dead')).toBe(1);
  });
});

describe.each(['run', 'undo'])("an operator's retry of a %s", (kind) => {
  /** Each call takes the next of `behaviours`. `defer` uses the call's idempotency key, as a provider's id would. */
  async function startRetried(behaviours) {
    const calls = [];
    const callProvider = (_input, { idempotencyKey, undoKey, completionToken, defer }) => {
      const key = kind === 'run' ? idempotencyKey : undoKey;
      const behaviour = behaviours[calls.push({ key, completionToken }) - 1];
      if (behaviour === 'defer') return defer({ key });
      throw behaviour === 'reject' ? new Rejection('declined') : new Error('The response was lost');
    };
    const retry = { attempts: 1 };
    const handler = { run: kind === 'run' ? callProvider : () => ({ n: 1 }), compensate: callProvider };
    const harness = await startParticipant({ ...handler, retry });
    if (kind === 'undo') await harness.sendAndWait('a');
    return { ...harness, calls, sendRound: (round) => harness.sendAndWait('a', { kind, round }) };
  }

  test('has a new idempotency key after a rejection, and the same key while an effect is unknown', async () => {
    const { calls, sendRound } = await startRetried(['reject', 'reject', 'throw', 'reject', 'reject']);
    for (const round of [0, 1, 2, 3, 4]) expect((await sendRound(round)).outcome).toBe('failed');
    const suffixes = calls.map(({ key }) => key.slice(calls[0].key.length));
    expect(suffixes).toEqual(['', ':retry:1', ':retry:2', ':retry:2', ':retry:2']);
  });

  test('is not failed by a repeat of the earlier rejection, by key or by token', async () => {
    const { calls, sendRound, answer, service, waitForReply } = await startRetried(['defer', 'defer']);
    const rejection = new Rejection('declined');
    await sendRound(0);
    await answer(calls[0].key, rejection);
    await waitForReply('a', kind, 1);
    expect((await sendRound(1)).outcome).toBe('deferred');
    expect(await answer(calls[0].key, rejection)).toBe('already_answered');
    expect(await service.complete(calls[0].completionToken, rejection)).toBe('already_answered');
    expect(await service.complete(calls[1].completionToken, rejection)).toBe('accepted');
    expect(await waitForReply('a', kind, 3)).toMatchObject({ outcome: 'failed', round: 1 });
  });
});
