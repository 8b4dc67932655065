import { sql } from 'drizzle-orm';
import { createOutbox } from 'sagabox';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createUniqueName, startService } from '../../../helpers/database.ts';
import { useSharedDatabase } from '../../../participants/runtime/harness.ts';
import { createNotes, startHandler, TRANSACTIONAL_KINDS } from './harness.ts';

const database = useSharedDatabase();
const MODES_SQL = `select current_setting('transaction_isolation') || ', ' || current_setting('transaction_read_only') as modes`;

test.each(TRANSACTIONAL_KINDS)('in %s code, tx.transaction applies isolationLevel and accessMode', async (kind) => {
  const modes = [];
  const recordModes = async (tx) => modes.push((await tx.execute(sql.raw(MODES_SQL))).rows[0].modes);
  const { run } = await startHandler(kind, database, async (_id, { tx }) => {
    await tx.transaction(recordModes, { isolationLevel: 'serializable' });
    await tx.transaction((nested) => nested.transaction(recordModes, { accessMode: 'read only' }));
  });
  expect([await run('a'), modes]).toEqual(['committed', ['serializable, off', 'serializable, on']]);
});

test('a projection runs at the strictest isolation level that it has set, even if it catches errors', async () => {
  const notes = await createNotes(database);
  const { run } = await startHandler('projection', database, async (level, { client }) => {
    await client.query(`set transaction isolation level ${level}`).catch(() => {});
    await client.query(notes.insertSql(`${level}: ${(await client.query(MODES_SQL)).rows[0].modes}`));
  });
  for (const level of ['repeatable read', 'serializable', 'read committed']) expect(await run(level)).toBe('committed');
  expect(await notes.list()).toEqual([
    'repeatable read: repeatable read, off',
    'serializable: serializable, off',
    'read committed: serializable, off',
  ]);
});

test.each(['handle', 'handleBatch'])('read-only %s code commits its result', async (kind) => {
  let modes;
  const { run } = await startHandler(kind, database, async (_id, { client }) => {
    await client.query('set transaction read only');
    await client.query('set transaction isolation level repeatable read');
    modes = (await client.query(MODES_SQL)).rows[0].modes;
  });
  expect([await run('a'), modes]).toEqual(['committed', 'repeatable read, on']);
});

test('a nested COMMIT after an SQL error rolls back, and the handler continues', async () => {
  const notes = await createNotes(database);
  const { run } = await startHandler('handle', database, async (_id, { client }) => {
    await client.query(`begin; ${notes.insertSql('a')}; select 1 / 0`).catch(() => {});
    await client.query(notes.insertSql((await client.query('commit')).command));
  });
  expect([await run('a'), await notes.list()]).toEqual(['committed', ['ROLLBACK']]);
});

test('a second copy of the package publishes under SET LOCAL ROLE', async () => {
  vi.resetModules();
  const copy = await import('sagabox');
  expect(copy.createOutbox).not.toBe(createOutbox);
  const role = createUniqueName('tenant');
  await database.rows(`create role ${role}`);
  onTestFinished(() => database.rows(`drop role ${role}`));
  const outbox = await startService(
    copy.createOutbox({ name: role, pool: database.pool, transport: copy.localTransport() }),
  );
  const { run } = await startHandler('handle', database, async (id, { client, tx }) => {
    await client.query(`set local role ${role}`);
    for (const target of [client, tx]) await outbox.publish(target, { topic: 'a', key: id, type: 'A', data: 1 });
  });
  expect(await run('a')).toBe('committed');
});
