import { randomBytes } from 'node:crypto';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { afterTransaction } from '../../../../shared/postgres/caller-transaction.ts';
import { MIN_UNCOPIED_BYTES } from '../../../../shared/postgres/pipeline/bind-message.ts';
import { getConnection } from '../../../../shared/postgres/pipeline/connection.ts';
import { sendPipeline } from '../../../../shared/postgres/pipeline/pipeline.ts';
import { createTestDatabase } from '../../../helpers/database.ts';

describe.each([{ pipeline: true }, { pipeline: false }])('a pipeline, with %o', (poolOptions) => {
  async function createFixture() {
    const database = await createTestDatabase(poolOptions);
    await database.rows('create table numbers (n int primary key deferrable initially deferred)');
    const client = await database.pool.connect();
    onTestFinished(() => client.release(true));
    return {
      client,
      readNumbers: async () => (await database.rows('select n from numbers order by n')).map(({ n }) => n),
    };
  }
  const [begin, commit] = ['begin', 'commit'].map((text) => ({ name: text, text }));
  const createInsert = (n) => ({ name: 'insert', text: 'insert into numbers values ($1)', values: [n] });

  test('skips the statements after a failed commit, and can reuse the name of a failed or skipped statement', async () => {
    const { client, readNumbers } = await createFixture();
    expect(await sendPipeline(client, [createInsert('x'), commit])).toMatchObject({
      completedCount: 0,
      error: { code: '22P02' },
    });
    const failedCommit = await sendPipeline(client, [begin, createInsert(1), createInsert(1), commit, createInsert(2)]);
    expect(failedCommit).toMatchObject({ completedCount: 3, error: { code: '23505' } });
    expect(await sendPipeline(client, [begin, createInsert(3), commit])).toEqual({ completedCount: 3 });
    expect(await readNumbers()).toEqual([3]);
  });

  test('sends every kind of parameter intact, and passes a large buffer to the socket without a copy', async () => {
    const { client } = await createFixture();
    const write = vi.spyOn(getConnection(client).stream, 'write');
    const [small, large] = [randomBytes(MIN_UNCOPIED_BYTES - 1), randomBytes(MIN_UNCOPIED_BYTES)];
    const values = [large, 'é😀', null, small, '', 7, large];
    const onRows = vi.fn();
    const text = 'select $1::bytea a, $2::text b, $3::text c, $4::bytea d, $5::text e, $6::int f, $7::bytea g';
    expect(await sendPipeline(client, [begin, { text, values, onRows }, commit])).toEqual({ completedCount: 3 });
    expect(Object.values(onRows.mock.calls[0][0][0])).toEqual(values);
    expect(write.mock.calls.filter(([chunk]) => chunk === large)).toHaveLength(2);
  });

  test('triggers afterTransaction when COMMIT is followed immediately by BEGIN', async () => {
    const { client } = await createFixture();
    const listener = vi.fn();
    await client.query('begin');
    afterTransaction(client, listener);
    await client.query('savepoint s; rollback to s');
    expect(listener).not.toHaveBeenCalled();
    await sendPipeline(client, [commit, begin]);
    await client.query('commit; begin');
    expect(listener).toHaveBeenCalledOnce();
  });
});
