import { Rejection } from 'sagabox';
import { describe, expect, test } from 'vitest';
import { startService } from '../../helpers/database.ts';
import { createLatch } from '../../helpers/latch.ts';
import { createIds, createParticipantHarness, useSharedDatabase, waitForever } from './harness.ts';

const database = useSharedDatabase({ pipeline: true });

async function startParticipant(handler, contract = {}, options = {}) {
  const harness = await createParticipantHarness(database);
  const undos = [];
  const compensate = (_input, { idempotencyKey, undoKey, output }) => undos.push({ idempotencyKey, undoKey, output });
  const addHandler = (participant) =>
    participant.handleExternal(harness.defineCommand(contract), {
      ...(contract.effect ? {} : { compensate }),
      ...handler,
    });
  const getRow = async (id) =>
    (await database.rows(`select record from ${harness.schema}.processed_steps where step_id = $1`, [`${id}:1`]))[0]
      ?.record;
  return {
    ...harness,
    addHandler,
    undos,
    getRow,
    service: await startService(addHandler(harness.createParticipant(options))),
  };
}

describe('an external handler', () => {
  test('has its attempt stored before it runs, and is undone by its key', async () => {
    const observedValues = [];
    const harness = await startParticipant({
      async run(_input, { idempotencyKey }) {
        observedValues.push(idempotencyKey, (await harness.getRow('a')).flight.kind);
        return { n: 1 };
      },
    });
    expect(await harness.sendAndWait('a')).toMatchObject({ outcome: 'succeeded', output: { n: 1 } });
    expect(await harness.sendAndWait('a', { kind: 'undo' })).toMatchObject({ outcome: 'undone' });
    expect(observedValues).toEqual(['a:1', 'run']);
    expect(harness.undos).toEqual([{ idempotencyKey: 'a:1', undoKey: 'a:1:undo', output: { n: 1 } }]);
  });

  test('is unsure after any attempt of unknown outcome, even if a later one is rejected', async () => {
    const harness = await startParticipant({
      retry: { baseMs: 1 },
      run({ sku }, { attempt }) {
        if (sku === 'invalid') return { n: 'one' };
        throw sku === 'indeterminate' && attempt === 1 ? new Error('socket hang up') : new Rejection('declined');
      },
    });
    expect((await harness.sendAndWait('rejected')).unsure).toBeUndefined();
    expect(await harness.sendAndWait('indeterminate')).toMatchObject({ error: { code: 'declined' }, unsure: true });
    expect(await harness.sendAndWait('invalid')).toMatchObject({ error: { code: 'invalid_output' }, unsure: true });
    expect(await harness.sendAndWait('rejected', { kind: 'undo' })).toMatchObject({ outcome: 'not_run' });
    expect(await harness.sendAndWait('indeterminate', { kind: 'fence' })).toMatchObject({ outcome: 'unknown' });
    expect(await harness.sendAndWait('indeterminate', { kind: 'undo' })).toMatchObject({ outcome: 'undone' });
    expect(harness.undos).toEqual([
      { idempotencyKey: 'indeterminate:1', undoKey: 'indeterminate:1:undo', output: undefined },
    ]);
  });

  test('makes an undo, a fence and a copy on another replica wait for the running attempt', async () => {
    const [entered, resume] = [createLatch(), createLatch()];
    let callCount = 0;
    const harness = await startParticipant({
      async run() {
        entered.open(++callCount);
        await resume.opened;
        return { n: 5 };
      },
    });
    const replica = await harness.startReplica(harness.addHandler);
    const sent = harness.send('a');
    await entered.opened;
    await Promise.all([replica.send('a'), replica.send('a', { kind: 'undo' }), harness.send('a', { kind: 'fence' })]);
    expect([harness.undos, harness.replies]).toEqual([[], []]);
    resume.open();
    await sent;
    expect(await harness.waitForReply('a', 'fence')).toMatchObject({ outcome: 'succeeded', output: { n: 5 } });
    expect(await harness.waitForReply('a', 'undo')).toMatchObject({ outcome: 'undone' });
    expect(harness.undos.map(({ output }) => output)).toEqual([{ n: 5 }]);
    expect(callCount).toBe(1);
  });

  test('is compensated again, under a new key, when it succeeds after its undo', async () => {
    const [entered, resume] = [createLatch(), createLatch()];
    const harness = await startParticipant({
      timeoutMs: 50,
      retry: { attempts: 1 },
      async run(_input, { signal }) {
        entered.open(signal);
        await resume.opened;
        return { n: 9 };
      },
    });
    expect(await harness.sendAndWait('a')).toMatchObject({ error: { code: 'retries_exhausted' }, unsure: true });
    expect((await entered.opened).aborted).toBe(true);
    const { quietAt } = await harness.getRow('a');
    expect(await harness.sendAndWait('a', { kind: 'undo' })).toMatchObject({ outcome: 'undone' });
    expect(Date.now()).toBeGreaterThanOrEqual(quietAt);
    resume.open();
    await harness.waitForReply('a', 'undo', 1);
    expect(harness.undos).toEqual([
      { idempotencyKey: 'a:1', undoKey: 'a:1:undo', output: undefined },
      { idempotencyKey: 'a:1', undoKey: 'a:1:undo:2', output: { n: 9 } },
    ]);
  });

  test('does not exceed its concurrency', async () => {
    let runningCount = 0;
    let maxRunningCount = 0;
    const harness = await startParticipant({
      concurrency: 3,
      async run() {
        maxRunningCount = Math.max(maxRunningCount, ++runningCount);
        await database.rows('select pg_sleep(0.01)');
        return { n: runningCount-- };
      },
    });
    await Promise.all(createIds(20).map((id) => harness.sendAndWait(id)));
    expect(maxRunningCount).toBe(3);
  });

  test('starts no queued attempt during a stop, and has the same concurrency after a start', async () => {
    const resume = createLatch();
    let callCount = 0;
    let runningCount = 0;
    let maxRunningCount = 0;
    const harness = await startParticipant({
      concurrency: 1,
      async run() {
        callCount++;
        maxRunningCount = Math.max(maxRunningCount, ++runningCount);
        await resume.opened;
        await database.rows('select pg_sleep(0.01)');
        return { n: runningCount-- };
      },
    });
    const sagaIds = createIds(4);
    await harness.deliver(...sagaIds.map((id) => harness.createMessage(id)));
    await expect.poll(() => callCount).toBe(1);
    const stopped = harness.service.stop();
    setTimeout(resume.open, 200);
    await stopped;
    expect(callCount).toBe(1);
    await harness.service.start();
    for (const id of sagaIds) expect(await harness.waitForReply(id)).toMatchObject({ outcome: 'succeeded' });
    expect([callCount, maxRunningCount]).toEqual([4, 1]);
  });

  test('has 10,000 attempts in flight at once', async () => {
    const allEntered = createLatch();
    let callCount = 0;
    const harness = await startParticipant({
      timeoutMs: 120_000,
      async run() {
        if (++callCount === 10_000) allEntered.open();
        await allEntered.opened;
        return { n: 1 };
      },
    });
    await harness.deliver(...createIds(10_000).map((id) => harness.createMessage(id)));
    await expect.poll(() => harness.replies.length).toBe(10_000);
    expect(harness.replies.every(({ outcome }) => outcome === 'succeeded')).toBe(true);
    await expect.poll(() => harness.countRows('inbox_pending')).toBe(0);
    expect(callCount).toBe(10_000);
  });

  test('that is interrupted by a stop runs again after a start, and the step stays unsure', async () => {
    const entered = createLatch();
    let callCount = 0;
    const harness = await startParticipant(
      {
        run() {
          entered.open();
          return ++callCount === 1 ? waitForever() : new Rejection('declined');
        },
      },
      {},
      { stopTimeoutMs: 0 },
    );
    const sent = harness.send('a');
    await entered.opened;
    await sent;
    await harness.service.stop();
    await harness.service.start();
    expect(await harness.waitForReply('a')).toMatchObject({ error: { code: 'declined' }, unsure: true });
  });
});

describe('a completion token', () => {
  async function startDeferringParticipant(handler = {}, contract = {}) {
    const tokens = {};
    const run = ({ sku }, { completionToken, defer }) => {
      tokens[sku] = completionToken;
      return defer();
    };
    return { ...(await startParticipant({ run, ...handler }, contract)), tokens };
  }

  test('sets the outcome once', async () => {
    const harness = await startDeferringParticipant();
    expect(await harness.sendAndWait('a')).toMatchObject({ outcome: 'deferred' });
    expect(await harness.sendAndWait('a', { round: 1 })).toMatchObject({ outcome: 'deferred' });
    const completions = await Promise.all(
      [1, 2, 3].map((n) => harness.service.complete(` ${harness.tokens.a}\n`, { n })),
    );
    expect(completions.toSorted()).toEqual(['accepted', 'already_answered', 'already_answered']);
    expect(await harness.waitForReply('a', 'run', 2)).toMatchObject({
      round: 1,
      output: { n: completions.indexOf('accepted') + 1 },
    });
  });

  test('can reject, which leaves nothing to undo', async () => {
    const harness = await startDeferringParticipant();
    await harness.sendAndWait('a');
    expect(await harness.service.complete(harness.tokens.a, new Rejection('declined'))).toBe('accepted');
    const reply = await harness.waitForReply('a', 'run', 1);
    expect([reply.error.code, reply.unsure]).toEqual(['declined', undefined]);
    expect(await harness.service.complete(harness.tokens.a, { n: 1 })).toBe('already_answered');
    expect(await harness.sendAndWait('a', { kind: 'undo' })).toMatchObject({ outcome: 'not_run' });
  });

  test('is not consumed by an invalid output or a rolled-back transaction, and is valid only for its own step', async () => {
    const harness = await startDeferringParticipant();
    await Promise.all([harness.sendAndWait('a'), harness.sendAndWait('b')]);
    for (const token of ['', undefined, 'x'.repeat(40), harness.tokens.b.slice(0, 32) + harness.tokens.a.slice(32)]) {
      await expect(harness.service.complete(token, { n: 1 })).rejects.toMatchObject({ code: 'unknown_token' });
    }
    await expect(harness.service.complete(harness.tokens.a, { n: 'one' })).rejects.toMatchObject({
      code: 'invalid_output',
    });
    const tx = await database.pool.connect();
    for (const [n, statement] of ['rollback', 'commit'].entries()) {
      await tx.query('begin');
      expect(await harness.service.complete(harness.tokens.a, { n }, { tx })).toBe('accepted');
      await tx.query(statement);
    }
    tx.release();
    expect(await harness.waitForReply('a', 'run', 1)).toMatchObject({ output: { n: 1 } });
  });

  test.each([
    ['an output, and the handler defers', { n: 1 }, 'defer', { outcome: 'succeeded', output: { n: 1 } }],
    ['an output, and the handler returns another', { n: 1 }, { n: 2 }, { outcome: 'succeeded', output: { n: 1 } }],
    ['a rejection, and the handler defers', new Rejection('no'), 'defer', { outcome: 'failed' }],
    ['a rejection, and the handler succeeds', new Rejection('no'), { n: 2 }, { outcome: 'failed', unsure: true }],
  ])('that is used before the handler returns takes precedence: %s', async (_, completionValue, returned, expected) => {
    const completions = [];
    const harness = await startDeferringParticipant({
      async run(_input, { completionToken, defer }) {
        completions.push(await harness.service.complete(completionToken, completionValue));
        return returned === 'defer' ? defer() : returned;
      },
    });
    await harness.sendAndWait('a');
    await expect.poll(async () => (await harness.getRow('a')).flight).toBeUndefined();
    await harness.sendAndWait('a', { kind: 'fence' });
    expect(completions).toEqual(['accepted']);
    expect(harness.getReplies('a').map(({ outcome, output, unsure }) => ({ outcome, output, unsure }))).toEqual([
      expected,
    ]);
  });

  test('that is used after the undo is compensated again, and becomes a dead letter if that fails', async () => {
    const undos = [];
    const harness = await startDeferringParticipant({
      retry: { attempts: 1 },
      compensate(input, { output }) {
        if (undos.push([input.sku, output]) === 2) throw new Error('gateway down');
      },
    });
    await harness.sendAndWait('a');
    expect(await harness.sendAndWait('a', { kind: 'undo' })).toMatchObject({ outcome: 'undone' });
    expect(await harness.service.complete(harness.tokens.a, { n: 4 })).toBe('compensating');
    await expect.poll(() => harness.service.deadLetters.count()).toBe(1);
    const [deadLetter] = await harness.service.deadLetters.list({ limit: 1 });
    await harness.service.deadLetters.replay(deadLetter.id);
    expect(await harness.waitForReply('a', 'undo', 2)).toMatchObject({ outcome: 'undone' });
    expect(undos).toEqual([
      ['a', undefined],
      ['a', { n: 4 }],
      ['a', { n: 4 }],
    ]);
  });

  test('that is used after the fence of an irreversible step is recorded', async () => {
    const harness = await startDeferringParticipant({}, { effect: 'irreversible' });
    await harness.sendAndWait('a');
    expect(await harness.sendAndWait('a', { kind: 'fence' })).toMatchObject({ outcome: 'unknown' });
    expect(await harness.service.complete(harness.tokens.a, { n: 4 })).toBe('too_late');
    expect(await harness.sendAndWait('a', { kind: 'fence' })).toMatchObject({ outcome: 'succeeded', output: { n: 4 } });
  });
});
