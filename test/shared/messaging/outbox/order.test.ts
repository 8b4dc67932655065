import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { beginTransaction, createEvent, createOutboxFixture, getFirstDeliveries, range } from './harness.ts';

test('two publishes that commit in the reverse of their order are both delivered', async () => {
  const { pool, outbox, mailer, publish } = await createOutboxFixture();
  const lateClient = await beginTransaction(pool);
  await outbox.publish(lateClient, createEvent('a', 1));
  await publish(createEvent('b', 2));
  await expect.poll(mailer.getNumbers).toEqual([2]);
  await lateClient.query('commit');
  await expect.poll(mailer.getNumbers).toEqual([2, 1]);
  await expect.poll(() => outbox.backlog()).toEqual({ size: 0, oldestAgeMs: 0 });
});

test('a rollback, of the transaction or to a savepoint, sends nothing', async () => {
  const { pool, outbox, mailer, publish } = await createOutboxFixture();
  const [committingClient, abortingClient] = [await beginTransaction(pool), await beginTransaction(pool)];
  await outbox.publish(abortingClient, createEvent('a', 0));
  // More savepoints than the 64 that a snapshot can list.
  for (const n of range(140)) {
    await committingClient.query('savepoint s');
    await outbox.publish(committingClient, createEvent('a', n));
    await committingClient.query(n % 2 ? 'release s' : 'rollback to s');
  }
  await publish(createEvent('b', -1));
  await expect.poll(mailer.getNumbers).toEqual([-1]);
  await abortingClient.query('rollback');
  await committingClient.query('commit');
  await expect.poll(mailer.getNumbers).toEqual([-1, ...range(140).filter((n) => n % 2)]);
});

test('the messages of concurrent writers are delivered once and in key order, while another transaction stays open', async () => {
  const { pool, rows, outbox, mailer } = await createOutboxFixture();
  await rows('create table counters as select k::text as key, 0 as n from generate_series(0, 4) k');
  await (await beginTransaction(pool)).query('select pg_current_xact_id()');
  await Promise.all(
    range(12).map(async (writerIndex) => {
      const client = await beginTransaction(pool);
      for (const iteration of range(50)) {
        const key = String((writerIndex + iteration) % 5);
        // Taking a transaction id before the lock makes the order of ids differ from the order of commits.
        await client.query('select pg_current_xact_id()');
        const { rows } = await client.query('update counters set n = n + 1 where key = $1 returning n', [key]);
        await outbox.publish(client, createEvent(key, rows[0].n - 1));
        if ((writerIndex * 7 + iteration) % 4 === 0) await sleep(iteration % 5);
        await client.query('commit and chain');
      }
    }),
  );
  await expect.poll(() => mailer.messages.length).toBe(600);
  expect(getFirstDeliveries(mailer.messages)).toEqual(Object.fromEntries(range(5).map((key) => [key, range(120)])));
});

test('a late commit larger than a page arrives once and in order, in bounded batches', async () => {
  const batchSizes = [];
  const { pool, outbox, mailer, publish } = await createOutboxFixture(
    {},
    { receive: async (batch) => batchSizes.push(batch.length) },
  );
  const lateClient = await beginTransaction(pool);
  await outbox.publish(
    lateClient,
    range(5000).map((n) => createEvent('a', n)),
  );
  await publish(createEvent('b', 0));
  await expect.poll(mailer.getNumbers).toEqual([0]);
  await lateClient.query('commit');
  await publish(createEvent('a', 5000));
  await expect.poll(() => mailer.messages.length).toBe(5002);
  expect(getFirstDeliveries(mailer.messages)).toEqual({ a: range(5001), b: [0] });
  expect(Math.max(...batchSizes)).toBeLessThanOrEqual(2000);
});
