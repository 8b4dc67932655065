import { Rejection } from 'sagabox';
import { describe, expect, test } from 'vitest';
import { startService } from '../../helpers/database.ts';
import { COMMAND_PATHS, createParticipantHarness, useSharedDatabase } from './harness.ts';

describe.each(COMMAND_PATHS)('with %s commands', (commandPath) => {
  const database = useSharedDatabase({}, commandPath);

  /** Delivers `sagaIds` together to a handler that calls `isAccepted` for each item in order. */
  async function runBatch(sagaIds, isAccepted) {
    const harness = await createParticipantHarness(database);
    const batchSizes = [];
    await startService(
      harness.createParticipant().handleBatch(harness.defineCommand({ effect: 'irreversible' }), {
        async run(items, { client }) {
          batchSizes.push(items.length);
          const results = [];
          for (const { sagaId } of items) {
            results.push((await isAccepted(sagaId, client, harness)) ? { n: 1 } : new Rejection('declined'));
          }
          return results;
        },
      }),
    );
    await harness.deliver(...sagaIds.map((id) => harness.createMessage(id)));
    const replies = await Promise.all(sagaIds.map((id) => harness.waitForReply(id)));
    const accepted = sagaIds.filter((_, index) => replies[index].outcome === 'succeeded');
    const written = (await database.rows(`select saga from ${harness.effectsTable} order by n`)).map(
      ({ saga }) => saga,
    );
    return { accepted, written, batchSizes };
  }

  const getTotal = async (client, { effectsTable }) =>
    (await client.query(`select coalesce(sum(saga::int), 0)::int as total from ${effectsTable}`)).rows[0].total;

  test.each([
    [
      ['a', 'x1', 'b', 'x2'],
      ['a', 'b'],
      [4, 2],
    ],
    [['x1', 'x2'], [], [2]],
    [['x1'], [], [1]],
    [['a', 'b'], ['a', 'b'], [2]],
  ])('of the batch %j, only the writes for %j commit', async (sagaIds, accepted, batchSizes) => {
    const result = await runBatch(
      sagaIds,
      async (id, client, harness) => (await harness.insertEffect(client, id)) && id[0] !== 'x',
    );
    expect(result).toEqual({ accepted, written: accepted, batchSizes });
  });

  test('a batch that has only read is not run again', async () => {
    const result = await runBatch(
      ['a', 'x'],
      async (id, client, harness) => (await getTotal(client, harness)) === 0 && id === 'a',
    );
    expect(result).toEqual({ accepted: ['a'], written: [], batchSizes: [2] });
  });

  test('rejections caused by accepted items are final', async () => {
    const result = await runBatch(['60', '70', '30', '20'], async (id, client, harness) => {
      return (await getTotal(client, harness)) + Number(id) <= 100 && harness.insertEffect(client, id);
    });
    expect(result).toEqual({ accepted: ['60', '30'], written: ['60', '30'], batchSizes: [4, 2, 2] });
  });

  test("an item is not rejected because of another rejected item's write", async () => {
    const result = await runBatch(['10', '150', '30', '70'], async (id, client, harness) => {
      await harness.insertEffect(client, id);
      return (await getTotal(client, harness)) <= 100;
    });
    expect(result).toMatchObject({ accepted: ['10', '30'], written: ['10', '30'] });
  });

  test('an item that is rejected only in the second run leaves no write', async () => {
    const seenIds = new Set();
    const result = await runBatch(['a', 'x', 'late'], async (id, client, harness) => {
      await client.query('set transaction isolation level read committed');
      await harness.insertEffect(client, id);
      return id === 'a' || (id === 'late' && !seenIds.has(id) && seenIds.add(id));
    });
    expect(result).toMatchObject({ accepted: ['a'], written: ['a'] });
  });
});
