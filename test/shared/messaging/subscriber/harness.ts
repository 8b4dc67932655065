import { createSubscriber, localTransport } from 'sagabox';
import { createTestDatabase, startService } from '../../../helpers/database.ts';

/** A database with a `handled` table, and a factory for replicas of a subscriber that writes to that table. */
export async function createFixture() {
  const database = await createTestDatabase();
  await database.rows('create table handled (position serial, id text, key text, data json)');
  const recordEvent = ({ id, key, data }, { client }) =>
    client.query('insert into handled (id, key, data) values ($1, $2, $3)', [id, key, JSON.stringify(data)]);
  return {
    ...database,
    recordEvent,
    readHandled: async (key) =>
      (await database.rows('select data from handled where key = $1 order by position', [key])).map(({ data }) => data),
    countPending: async () => (await database.rows('select from sagabox_catalog.inbox_pending')).length,
    startSubscriber(addHandlers, transport = localTransport()) {
      const subscriber = createSubscriber({ name: 'catalog', pool: database.pool, transport });
      addHandlers(subscriber);
      return startService(subscriber);
    },
  };
}
