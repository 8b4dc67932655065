import { createOutbox } from 'sagabox';
import { expect, test } from 'vitest';
import { listDueAddresses } from '../../../orchestrator/store/due-addresses.ts';
import { startService } from '../../helpers/database.ts';
import { createReplicaHarness, createTestClient, defineCartSaga, SCHEMA } from './application-harness.ts';

const cart = defineCartSaga();
const add = (sku) => ({ type: 'add', sku });
const pollSkus = (orchestrator, id) => expect.poll(async () => (await orchestrator.getSaga(id))?.context.skus);

test('signals that precede their key are delivered once and in order, over two replicas', async () => {
  const harness = await createReplicaHarness([cart]);
  const [first, second] = [await harness.startReplica(), await harness.startReplica()];
  const client = createTestClient({ pool: harness.pool, sagas: [cart] });
  const skus = Array.from({ length: 30 }, (_, index) => `sku-${index}`);
  const send = (sku) => client.signalByKey(cart, { paymentId: 'p-1' }, add(sku), { key: sku });
  for (const sku of skus.slice(0, 25)) expect(await send(sku)).toEqual({ duplicate: false, sagaId: undefined });
  expect((await send('sku-0')).duplicate).toBe(true);
  await first.startSaga(cart, { id: 'c', input: {} });
  await second.signal('c', { type: 'pay', paymentId: 'p-1' });
  for (const sku of skus.slice(25)) await send(sku);
  await pollSkus(first, 'c').toEqual(skus);
  expect(await harness.countRows('waiting_signals')).toBe(0);
  await first.signal('c', { type: 'close' });
  expect(await send('sku-0')).toEqual({ duplicate: true, sagaId: 'c' });
});

test.each(['without a transaction', 'in the transaction of the start'])(
  'a signal by id follows the signals that waited for its saga, %s',
  async (mode) => {
    const harness = await createReplicaHarness([cart]);
    const orchestrator = await harness.startReplica();
    await orchestrator.stop();
    const client = createTestClient({ pool: harness.pool, sagas: [cart] });
    for (const sku of ['a', 'forbidden', 'b']) await client.signalByKey(cart, { customer: 'c-1' }, add(sku));
    await client.signalByKey(cart, { customer: 'c-2' }, add('other'));
    const tx = mode === 'without a transaction' ? undefined : await harness.beginTransaction();
    await client.startSaga(cart, { id: 'c', input: { customer: 'c-1' }, tx });
    await Promise.all(['c', 'd'].map((sku) => client.signal('c', add(sku), { tx })));
    await tx?.query('commit');
    expect((await client.getSaga('c')).context.skus).toEqual(['a', 'b', 'c', 'd']);
    expect(await harness.countRows('waiting_signals')).toBe(1);
    await orchestrator.start();
    await expect
      .poll(() => orchestrator.deadLetters.list())
      .toMatchObject([{ reason: expect.stringMatching(/^signal_not_accepted/) }]);
  },
);

test('a signal and its saga that commit without seeing each other still meet, and a rollback sends nothing', async () => {
  const harness = await createReplicaHarness([cart]);
  const orchestrator = await harness.startReplica();
  const [starter, sender, abortedSender] = await Promise.all([1, 2, 3].map(harness.beginTransaction));
  await orchestrator.startSaga(cart, { id: 'c', input: { customer: 7 }, tx: starter });
  await orchestrator.signalByKey(cart, { customer: 7 }, add('lost'), { tx: abortedSender });
  await Promise.all(['a', 'b'].map((sku) => orchestrator.signalByKey(cart, { customer: 7 }, add(sku), { tx: sender })));
  await abortedSender.query('rollback');
  await sender.query('commit');
  await starter.query('commit');
  await pollSkus(orchestrator, 'c').toEqual(['a', 'b']);
});

test('a poll finds the signal of a new key without reading the other waiting signals', async () => {
  const harness = await createReplicaHarness([cart]);
  const orchestrator = await harness.startReplica();
  await orchestrator.stop();
  await harness.rows(`insert into ${SCHEMA}.waiting_signals (saga, key_name, key_value, check_at, expires_at, input)
    select 'cart', 'customer', n, 'infinity', 'infinity', '{}' from generate_series(1, 5000) n`);
  await orchestrator.startSaga(cart, { id: 'c', input: { customer: 2500 } });
  const tx = await harness.beginTransaction();
  const countRowsRead = async () =>
    (
      await tx.query(
        `select (seq_tup_read + idx_tup_fetch)::int as count from pg_stat_xact_user_tables where relname = 'waiting_signals'`,
      )
    ).rows[0].count;
  const { db } = orchestrator.runtime.service;
  const dbInTransaction = { schema: db.schema, query: db.query.bind(db), transaction: (work) => work(tx) };
  const countBefore = await countRowsRead();
  expect((await listDueAddresses(dbInTransaction, ['cart'], 500)).addresses).toMatchObject([{ value: '2500' }]);
  expect((await countRowsRead()) - countBefore).toBeLessThan(10);
});

test('a waiting signal that expires or is refused becomes a dead letter, which can be replayed', async () => {
  const harness = await createReplicaHarness([cart]);
  const orchestrator = await harness.startReplica();
  const listReasons = async () =>
    (await orchestrator.deadLetters.list()).map(({ reason }) => reason.split(':')[0]).sort();
  await orchestrator.signalByKey(cart, { customer: 'c-1' }, add('forbidden'));
  await orchestrator.signalByKey(cart, { customer: 'c-1' }, add('expired'), { ttlMs: 1 });
  await orchestrator.signalByKey(cart, { customer: 'c-1' }, add('kept'));
  await expect.poll(listReasons).toEqual(['signal_expired']);
  const [expired] = await orchestrator.deadLetters.list();
  await orchestrator.startSaga(cart, { id: 'c', input: { customer: 'c-1' } });
  await expect.poll(listReasons).toEqual(['signal_expired', 'signal_not_accepted']);
  await orchestrator.deadLetters.replay(expired.id);
  await pollSkus(orchestrator, 'c').toEqual(['kept', 'expired']);
});

test('a waiting signal whose delivery has crashed the process three times becomes a dead letter', async () => {
  const harness = await createReplicaHarness([cart]);
  const orchestrator = await harness.startReplica();
  for (const sku of ['poison', 'next']) await orchestrator.signalByKey(cart, { customer: 'c-1' }, add(sku));
  // A crash leaves its claim in place: the first on both signals, and the later ones on the suspect alone.
  await harness.rows(`update ${SCHEMA}.waiting_signals set claim_count = case when id = 1 then 3 else 1 end`);
  await orchestrator.startSaga(cart, { id: 'c', input: { customer: 'c-1' } });
  await pollSkus(orchestrator, 'c').toEqual(['next']);
  await expect
    .poll(() => orchestrator.deadLetters.list())
    .toMatchObject([{ reason: expect.stringContaining('crashed 3 times') }]);
});

test('the waiting signals of many sagas share statements, and each reaches its own saga', async () => {
  const harness = await createReplicaHarness([cart]);
  const orchestrator = await harness.startReplica();
  await orchestrator.stop();
  const ids = Array.from({ length: 30 }, (_, index) => `c-${index}`);
  await Promise.all(ids.map((id) => orchestrator.signalByKey(cart, { customer: id }, add(id))));
  await Promise.all(ids.map((id) => orchestrator.startSaga(cart, { id, input: { customer: id } })));
  await orchestrator.start();
  for (const id of ids) await pollSkus(orchestrator, id).toEqual([id]);
  const statements = await harness.rows(
    `select distinct xmin::text, cmin::text from ${SCHEMA}.history where serial = 2`,
  );
  expect(statements).toHaveLength(2);
});

test('a waiting signal that is refused among others is decided once, and does not stop the next of its saga', async () => {
  const harness = await createReplicaHarness([cart]);
  const orchestrator = await harness.startReplica();
  await orchestrator.stop();
  const skusById = { refusing: ['forbidden', 'second'], accepting: ['first', 'second'] };
  for (const [id, skus] of Object.entries(skusById)) {
    for (const sku of skus) await orchestrator.signalByKey(cart, { customer: id }, add(sku));
    await orchestrator.startSaga(cart, { id, input: { customer: id } });
  }
  await orchestrator.start();
  await pollSkus(orchestrator, 'accepting').toEqual(['first', 'second']);
  await pollSkus(orchestrator, 'refusing').toEqual(['second']);
  await expect
    .poll(() => orchestrator.deadLetters.list())
    .toMatchObject([{ reason: expect.stringMatching(/^signal_not_accepted/) }]);
  expect(await harness.rows(`select serial from ${SCHEMA}.sagas`)).toEqual([{ serial: 3 }, { serial: 3 }]);
});

test('a saga that an open transaction has locked delays only its own waiting signals', async () => {
  const harness = await createReplicaHarness([cart]);
  const orchestrator = await harness.startReplica();
  await orchestrator.stop();
  for (const id of ['locked', 'free']) {
    await orchestrator.signalByKey(cart, { customer: id }, add('waiting'));
    await orchestrator.startSaga(cart, { id, input: { customer: id } });
  }
  const tx = await harness.beginTransaction();
  await orchestrator.signal('locked', add('direct'), { tx });
  await orchestrator.start();
  await pollSkus(orchestrator, 'free').toEqual(['waiting']);
  await orchestrator.signalByKey(cart, { customer: 'locked' }, add('later'));
  await tx.query('rollback');
  await pollSkus(orchestrator, 'locked').toEqual(['waiting', 'later']);
});

test('a key addresses the one live saga, and is refused if several or only ended sagas have it', async () => {
  const withoutKeys = defineCartSaga({ name: 'plain', keys: undefined });
  const harness = await createReplicaHarness([cart, withoutKeys]);
  const orchestrator = await harness.startReplica();
  const close = () => orchestrator.signalByKey(cart, { customer: 'c-1' }, { type: 'close' });
  for (const id of ['a', 'b']) await orchestrator.startSaga(cart, { id, input: { customer: 'c-1' } });
  await expect(close()).rejects.toMatchObject({ code: 'ambiguous_key' });
  await orchestrator.cancel('b');
  expect(await close()).toEqual({ duplicate: false, sagaId: 'a' });
  await expect(close()).rejects.toMatchObject({ code: 'saga_ended' });

  await expect(orchestrator.signalByKey(withoutKeys, { customer: 'x' }, add('a'))).rejects.toThrow('no `keys`');
  await expect(orchestrator.signalByKey(cart, {}, add('a'))).rejects.toThrow('one field');
  await expect(orchestrator.signalByKey(cart, { customer: undefined }, add('a'))).rejects.toThrow('"customer"');
  await expect(orchestrator.signalByKey(cart, { customer: 'x' }, add(1))).rejects.toThrow('sku');
  await expect(orchestrator.signalByKey(cart, { customer: 'x' }, add('a'), { ttlMs: -1 })).rejects.toThrow('ttlMs');
  expect(await harness.countRows('waiting_signals')).toBe(0);
});

test('a trigger by key waits for its saga without holding up the event that starts that saga', async () => {
  const harness = await createReplicaHarness([cart]);
  const orchestrator = await harness.startReplica((replica) =>
    replica.on('shop', ({ type, data: { customer } }) => {
      if (type === 'Opened') return { start: cart, id: customer, input: { customer }, metadata: { tenantId: 't-1' } };
      return { saga: cart, key: { customer }, ...(type === 'Added' ? { signal: add('a') } : { cancel: 'left' }) };
    }),
  );
  const shop = await startService(createOutbox({ name: 'shop', pool: harness.pool, transport: harness.transport }));
  const tx = await harness.beginTransaction();
  for (const type of ['Added', 'Left', 'Opened'])
    await shop.publish(tx, { topic: 'shop', key: 'k', type, data: { customer: 'c-1' } });
  await tx.query('commit');
  await expect
    .poll(() => orchestrator.getSaga('c-1'))
    .toMatchObject({ status: 'compensated', context: { skus: ['a'] }, metadata: { tenantId: 't-1' } });
});

test('a start with a signal starts the saga once, delivers every signal, and starts nothing if refused', async () => {
  const harness = await createReplicaHarness([cart]);
  const replicas = [await harness.startReplica(), createTestClient({ pool: harness.pool, sagas: [cart] })];
  const [orchestrator] = replicas;
  const start = (index, options = {}) =>
    replicas[index % 2].startSaga(cart, {
      id: 'c',
      input: {},
      signal: add(`${index}`),
      signalKey: `${index}`,
      ...options,
    });
  const tx = await harness.beginTransaction();
  await expect(start(0, { signal: add('forbidden'), tx })).rejects.toMatchObject({ code: 'signal_not_accepted' });
  await tx.query('commit');
  expect(await orchestrator.getSaga('c')).toBeUndefined();
  const results = await Promise.all([0, 1, 2, 3, 4, 5, 0, 1].map((index) => start(index)));
  expect(results.filter(({ created }) => created)).toHaveLength(1);
  await tx.query('begin');
  await Promise.all([5, 6].map((index) => start(index, { tx })));
  await tx.query('commit');
  expect((await orchestrator.getSaga('c')).context.skus.toSorted()).toEqual([...'0123456']);
});
