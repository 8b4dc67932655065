import { sql } from 'drizzle-orm';
import pg from 'pg';
import { createOutbox, localTransport } from 'sagabox';
import { describe, expect, test } from 'vitest';
import { startService } from '../../helpers/database.ts';
import { createLatch } from '../../helpers/latch.ts';
import { createIds, createParticipantHarness, useSharedDatabase, waitForever } from './harness.ts';
import { FAST_RETRY, POOL_VARIANTS, startTransactionalParticipant } from './transactional-harness.ts';

describe.each(POOL_VARIANTS)('on %s', (_, poolOptions, commandPath) => {
  const database = useSharedDatabase(poolOptions, commandPath);
  // Slow tests run on one pool only.
  const slowTest = poolOptions.pipeline ? test : () => {};

  test('with a concurrency of 1, a command that arrives during a slow commit sees its writes', async () => {
    const committing = createLatch();
    const harness = await startTransactionalParticipant(database, (harness) => ({
      concurrency: 1,
      async run(_input, { client, sagaId }) {
        const { rows } = await client.query(`select count(*)::int as n from ${harness.effectsTable}`);
        await harness.insertEffect(client, sagaId);
        setTimeout(committing.open, 50);
        return rows[0];
      },
    }));
    await database.rows(`create function ${harness.schema}.slow() returns trigger language plpgsql
      as 'begin perform pg_sleep(0.5); return null; end';
      create constraint trigger slow after insert on ${harness.effectsTable} initially deferred
      for each row execute function ${harness.schema}.slow()`);
    const first = harness.sendAndWait('a');
    await committing.opened;
    expect(await Promise.all([first, harness.sendAndWait('b')])).toMatchObject([
      { output: { n: 0 } },
      { output: { n: 1 } },
    ]);
  });

  test('the handler context works after a spread, through a proxy and as a prototype', async () => {
    const harness = await startTransactionalParticipant(database, () => ({
      run(_input, context) {
        const views = [{ ...context }, new Proxy(context, {}), Object.create(context)];
        return { n: views.filter(({ tx, signal }) => tx === context.tx && signal instanceof AbortSignal).length };
      },
    }));
    expect(await harness.sendAndWait('a')).toMatchObject({ output: { n: 3 } });
  });

  test('a throw is retried and reported, and re-sends neither reset nor multiply the retries', async () => {
    const attempts = [];
    const harness = await startTransactionalParticipant(database, () => ({
      retry: { attempts: 3, baseMs: 60 },
      run(_input, { attempt }) {
        attempts.push(attempt);
        throw new Error('no\0stock');
      },
    }));
    for (let index = 0; index < 4; index++) await harness.send('a');
    expect((await harness.waitForReply('a')).error).toEqual({
      code: 'retries_exhausted',
      details: { attempts: 3, message: 'no\\u0000stock' },
    });
    expect(attempts).toEqual([1, 2, 3]);
    expect(harness.getReplies('a')[0]).toMatchObject({ outcome: 'retrying', attempt: 1, message: 'no\\u0000stock' });
    await expect.poll(() => harness.countRows('inbox_pending')).toBe(0);
  });

  test('a swallowed SQL error and a deferred constraint bothEntered fail the attempt, with their cause', async () => {
    const harness = await startTransactionalParticipant(database, (harness) => ({
      retry: FAST_RETRY,
      async run({ sku }, { client }) {
        if (sku === 'swallow') await client.query('select 1 / 0').catch(() => {});
        if (sku === 'defer')
          await client.query(`insert into ${harness.effectsTable} (saga) values ('defer'), ('defer')`);
        return sku.startsWith('ok') ? harness.insertEffect(client, sku) : { n: 0 };
      },
    }));
    await database.rows(`alter table ${harness.effectsTable} add unique (saga) deferrable initially deferred`);
    const healthyIds = createIds(20, 'ok');
    await harness.deliver(...['swallow', 'defer', ...healthyIds].map((id) => harness.createMessage(id)));
    expect((await harness.waitForReply('swallow')).error.details.message).toMatch(
      /went on after an SQL error.*division by zero/,
    );
    expect((await harness.waitForReply('defer')).error.details.message).toMatch(/duplicate key/);
    for (const id of healthyIds) expect(await harness.waitForReply(id)).toMatchObject({ outcome: 'succeeded' });
    expect(await harness.getEffects('defer')).toEqual([]);
  });

  test('tx and client stop working when the handler ends', async () => {
    let savedContext = {};
    const harness = await startTransactionalParticipant(database, () => ({
      async run(_input, context) {
        savedContext = { ...context };
        await context.tx.transaction((inner) => inner.execute(sql`select 1 / 0`)).catch(() => {});
        return { n: 1 };
      },
    }));
    expect(await harness.sendAndWait('a')).toMatchObject({ outcome: 'succeeded' });
    await expect(savedContext.client.query('select 1')).rejects.toMatchObject({ code: 'transaction_ended' });
    await expect(savedContext.tx.execute(sql`select 1`)).rejects.toMatchObject({
      cause: { code: 'transaction_ended' },
    });
  });

  test('a handler cannot commit by itself, and one that bypasses the guard is not run again', async () => {
    const harness = await startTransactionalParticipant(database, (harness) => ({
      retry: FAST_RETRY,
      async run({ sku }, { client }) {
        const output = await harness.insertEffect(client, sku);
        if (sku === 'hidden') await pg.Client.prototype.query.call(client, 'select 1; commit; begin');
        else await client.query('COMMIT');
        return output;
      },
    }));
    expect((await harness.sendAndWait('plain')).error.details.message).toMatch(/must not commit/);
    expect(await harness.getEffects('plain')).toEqual([]);
    expect(await harness.sendAndWait('hidden')).toMatchObject({ outcome: 'failed', unsure: true });
    expect(await harness.getEffects('hidden')).toEqual(['run']);
  });

  test('a handler that times out is aborted, and its statement releases its locks', async () => {
    const signals = [];
    const harness = await startTransactionalParticipant(database, (harness) => ({
      retry: { attempts: 1 },
      timeoutMs: 300,
      async run(_input, { client, signal }) {
        signals.push(signal);
        await client.query(`lock table ${harness.effectsTable}; select pg_sleep(600)`).catch(() => {});
        return waitForever();
      },
    }));
    expect((await harness.sendAndWait('a')).error.details.message).toMatch(/timeoutMs of 300/);
    expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
    expect(await harness.getEffects('a')).toEqual([]);
  });

  test('a terminated backend counts as no attempt, unless the handler loses its connection every time', async () => {
    const callCounts = { twice: 0, always: 0 };
    const harness = await startTransactionalParticipant(database, (harness) => ({
      retry: { attempts: 1 },
      async run({ sku }, { client }) {
        const output = await harness.insertEffect(client, sku);
        if (++callCounts[sku] <= 2 || sku === 'always')
          await client.query('select pg_terminate_backend(pg_backend_pid())');
        return output;
      },
    }));
    const [twice, always] = await Promise.all([harness.sendAndWait('twice'), harness.sendAndWait('always')]);
    expect(twice).toMatchObject({ outcome: 'succeeded' });
    expect(always).toMatchObject({ outcome: 'failed', error: { code: 'retries_exhausted' } });
    expect([await harness.getEffects('twice'), await harness.getEffects('always')]).toEqual([['run'], []]);
  });

  test('serialization failures on a hot row count as no attempts', async () => {
    const harness = await startTransactionalParticipant(database, (harness) => ({
      retry: { attempts: 1 },
      async run(_input, { client }) {
        await client.query('set transaction isolation level serializable');
        return (await client.query(`update ${harness.effectsTable} set n = n + 1 returning n`)).rows[0];
      },
    }));
    await harness.insertEffect(database.pool, 'hot');
    const sagaIds = createIds(30);
    await harness.deliver(...sagaIds.map((id) => harness.createMessage(id)));
    for (const id of sagaIds) expect(await harness.waitForReply(id)).toMatchObject({ outcome: 'succeeded' });
    expect(await database.rows(`select n from ${harness.effectsTable}`)).toEqual([{ n: 31 }]);
  });

  slowTest('hung handlers of two commands leave connections for a third and for the relay', async () => {
    const harness = await startTransactionalParticipant(database, undefined, {}, { stopTimeoutMs: 0 });
    for (const name of ['hang-1', 'hang-2'])
      harness.service.handle(harness.defineCommand({ name, effect: 'none' }), { run: waitForever });
    await harness.deliver(
      ...['hang-1', 'hang-2'].flatMap((command) =>
        createIds(30, command).map((id) => harness.createMessage(id, { command })),
      ),
    );
    expect(await harness.sendAndWait('a')).toMatchObject({ outcome: 'succeeded' });
  });

  slowTest('the retries of handlers that timed out leave connections for other sagas of their command', async () => {
    let hungCallCount = 0;
    let runningCount = 0;
    let runningCountAtHealthyCall;
    const harness = await startTransactionalParticipant(
      database,
      () => ({
        timeoutMs: 300,
        retry: { attempts: 100, baseMs: 1, maxMs: 1 },
        run({ sku }, { signal }) {
          if (sku === 'healthy') runningCountAtHealthyCall = runningCount;
          if (sku === 'healthy') return { n: 1 };
          hungCallCount++;
          runningCount++;
          signal.addEventListener('abort', () => runningCount--);
          return waitForever();
        },
      }),
      {},
      { stopTimeoutMs: 0 },
    );
    const hungIds = createIds(6);
    await harness.deliver(...hungIds.map((id) => harness.createMessage(id)));
    await expect.poll(() => hungCallCount > 7 && hungIds.every((id) => harness.getReplies(id).length > 0)).toBe(true);
    await harness.sendAndWait('healthy');
    expect(runningCountAtHealthyCall).toBeLessThanOrEqual(2);
  });

  slowTest('stop() requeues a running command, and the next start() runs it with no attempt counted', async () => {
    const entered = createLatch();
    let shouldHang = true;
    const harness = await startTransactionalParticipant(
      database,
      () => ({
        run(_input, { attempt, signal }) {
          entered.open(signal);
          return shouldHang ? waitForever() : { n: attempt };
        },
      }),
      {},
      { stopTimeoutMs: 20 },
    );
    const sent = harness.send('a');
    const signal = await entered.opened;
    await sent;
    await harness.service.stop();
    expect(signal.aborted).toBe(true);
    shouldHang = false;
    await harness.service.start();
    expect(await harness.waitForReply('a')).toMatchObject({ output: { n: 1 } });
  });

  test('a published event commits with its handler, and inherits the correlation and causation ids', async () => {
    const outbox = createOutbox({ name: 'news', pool: database.pool, transport: localTransport() });
    await startService(outbox);
    const harness = await startTransactionalParticipant(database, () => ({
      async run(_input, { tx, client }) {
        for (const target of [tx, client])
          await outbox.publish(target, { topic: 'news', key: 'k', type: 'Done', data: {} });
        return { n: 1 };
      },
    }));
    const request = harness.createMessage('a');
    await harness.deliver(request);
    await harness.waitForReply('a');
    const expectedRow = { correlation_id: 'a', causation_id: request.id };
    expect(await database.rows('select correlation_id, causation_id from sagabox_news.outbox')).toEqual([
      expectedRow,
      expectedRow,
    ]);
  });

  test('a timeout is stored with its code, and a row without the code is still retried', async () => {
    const harness = await startTransactionalParticipant(database, () => ({
      timeoutMs: 300,
      retry: { baseMs: 3_600_000 },
      run: (_input, { attempt }) => (attempt === 1 ? waitForever() : { n: attempt }),
    }));
    await harness.send('a');
    const { schema } = harness;
    await expect.poll(() => database.rows(`select from ${schema}.inbox_pending where attempts = 1`)).toHaveLength(1);
    const [{ record }] = await database.rows(`select record from ${schema}.processed_steps`);
    const { lastErrorCode, ...retryState } = record.tries;
    expect(lastErrorCode).toBe('handler_timeout');
    await database.rows(`update ${schema}.processed_steps set record = $1`, [{ tries: { ...retryState, retryAt: 0 } }]);
    await database.rows(`update ${schema}.inbox_pending set due_at = now()`);
    expect(await harness.waitForReply('a')).toMatchObject({ outcome: 'succeeded', output: { n: 2 } });
  });
});

describe('on a pool of one connection', () => {
  const database = useSharedDatabase({ max: 1 });

  test('commands, retries and undos all complete', async () => {
    const harness = await createParticipantHarness(database);
    await startService(
      harness.createParticipant().handle(harness.defineCommand(), {
        retry: FAST_RETRY,
        run: ({ sku }, { client, attempt }) =>
          attempt === 1 ? Promise.reject(new Error('once')) : harness.insertEffect(client, sku),
        compensate: ({ sku }, { client }) => harness.insertEffect(client, sku, 'undo'),
      }),
    );
    await Promise.all(
      createIds(20).map(async (id) => {
        await harness.sendAndWait(id);
        await harness.sendAndWait(id, { kind: 'undo' });
        expect(await harness.getEffects(id)).toEqual(['run', 'undo']);
      }),
    );
  });
});
