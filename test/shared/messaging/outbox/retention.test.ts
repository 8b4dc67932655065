import { expect, test } from 'vitest';
import { createTestDatabase } from '../../../helpers/database.ts';
import { createLatch } from '../../../helpers/latch.ts';
import {
  beginTransaction,
  countRows,
  createEvent,
  createOutboxFixture,
  getFirstDeliveries,
  range,
  SCHEMA,
  startReplica,
  startTraffic,
  startWriter,
} from './harness.ts';

const readActivePartition = async (rows) =>
  Number((await rows(`select last_value from ${SCHEMA}.outbox_slot`))[0].last_value);

test('under steady writes partitions are truncated one by one, and no message is lost', async () => {
  const { pool, rows, mailer, publish } = await createOutboxFixture({ retentionMs: 200 });
  const load = startTraffic(publish);
  const readOldestSeq = async () => Number((await rows(`select min(seq) from ${SCHEMA}.outbox`))[0].min);
  await expect.poll(readOldestSeq).toBeGreaterThan(1);
  await expect.poll(readOldestSeq).toBeGreaterThan(await readOldestSeq());
  const expected = await load.stop();
  await expect.poll(() => countRows(pool)).toBe(0);
  expect(getFirstDeliveries(mailer.messages)).toEqual(expected);
});

test('an uncommitted row keeps its partition, while writers continue and other partitions are truncated', async () => {
  const { pool, rows, outbox, mailer, publish } = await createOutboxFixture({ retentionMs: 0 });
  const lateClient = await beginTransaction(pool);
  await outbox.publish(lateClient, createEvent('late', 0));
  await publish(createEvent('a', 1));
  await expect.poll(() => readActivePartition(rows)).not.toBe(0);
  await publish(createEvent('a', 2));
  await expect.poll(mailer.getNumbers).toEqual([1, 2]);
  await expect.poll(() => rows(`select slot from ${SCHEMA}.outbox`)).toEqual([{ slot: 0 }]);
  await lateClient.query('commit');
  await expect.poll(mailer.getNumbers).toEqual([1, 2, 0]);
  await expect.poll(() => countRows(pool)).toBe(0);
});

test('after a month without retention, publishing works, and old rows are removed only once they are delivered', async () => {
  const { pool, rows } = await createTestDatabase();
  const { publish } = await startWriter(pool);
  await publish(range(3).map((n) => createEvent('a', n)));
  await rows(`update ${SCHEMA}.outbox set written_at = written_at - interval '31 days'`);
  await publish(createEvent('a', 3));

  const { opened, open } = createLatch();
  const { outbox, mailer } = await startReplica(pool, { retentionMs: 0 }, { receive: () => opened });
  expect((await outbox.backlog()).oldestAgeMs).toBeGreaterThan(30 * 86_400_000);
  // Each rotation proves that retention has run, and it must not have truncated the earlier partitions.
  for (const slot of [1, 2, 3]) {
    await expect.poll(() => readActivePartition(rows)).toBe(slot);
    await publish(createEvent('a', 3 + slot));
  }
  expect(await countRows(pool)).toBe(7);
  open();
  await expect.poll(mailer.getNumbers).toEqual(range(7));
  await expect.poll(() => countRows(pool)).toBe(0);
});

test('retained messages can be sent again by topic, key or time, unchanged', async () => {
  const { outbox, mailer, publish } = await createOutboxFixture({}, { topics: ['invoices', 'refunds'] });
  await publish([createEvent('a', 1), createEvent('b', 2), createEvent('a', 3, 'refunds')]);
  await expect.poll(mailer.getNumbers).toEqual([1, 2, 3]);
  await expect.poll(() => outbox.service.clock.now()).toBeGreaterThan(Date.parse(mailer.messages[0].time));
  await publish(createEvent('a', 4));
  await expect.poll(mailer.getNumbers).toEqual([1, 2, 3, 4]);
  const originals = mailer.messages.splice(0);
  const { time } = originals[3];

  for (const [filter, numbers] of [
    [{ topic: 'invoices' }, [1, 2, 4]],
    [{ key: 'a' }, [1, 3, 4]],
    [{ from: time }, [4]],
    [{ to: new Date(time), topic: 'invoices' }, [1, 2]],
    [{ key: 'unknown' }, []],
  ]) {
    expect(await outbox.republish(filter)).toBe(numbers.length);
    await expect.poll(() => mailer.messages).toEqual(numbers.map((n) => originals[n - 1]));
    mailer.messages.length = 0;
  }
  await expect(outbox.republish({ from: 'yesterday' })).rejects.toThrow(/from: Expected a Date/);
  await expect(outbox.republish({ topics: 'invoices' })).rejects.toMatchObject({ code: 'invalid_input' });
});
