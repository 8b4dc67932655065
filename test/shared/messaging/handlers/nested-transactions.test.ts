import { sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { expect, test } from 'vitest';
import { useSharedDatabase } from '../../../participants/runtime/harness.ts';
import { createNotes, startHandler, TRANSACTIONAL_KINDS } from './harness.ts';

const database = useSharedDatabase();

test.each(TRANSACTIONAL_KINDS)('in %s code, a nested Drizzle transaction is a savepoint', async (kind) => {
  const notes = await createNotes(database);
  const { run } = await startHandler(kind, database, async (_id, { client }) => {
    const db = drizzle(client);
    const insert = (tx, note) => tx.execute(sql.raw(notes.insertSql(note)));
    await insert(db, 'before');
    await db.transaction((tx) => insert(tx, 'committed'));
    await db.transaction((tx) => insert(tx, 'rolled back').then(() => tx.rollback())).catch(() => {});
    await db.transaction((tx) => insert(tx, 'before')).catch(() => {});
    await insert(db, 'after');
  });
  expect(await run('a')).toBe('committed');
  expect(await notes.list()).toEqual(['before', 'committed', 'after']);
});

/** Runs each of `queries` in a handler, where `+x` inserts the note x and a leading `!` ignores an error. */
async function runQueries(queries) {
  const notes = await createNotes(database);
  const { run } = await startHandler('handle', database, async (_id, { client }) => {
    for (const query of queries) {
      const result = client.query(query.replace(/^!/, '').replace(/\+(\w)/g, (_, note) => notes.insertSql(note)));
      await (query.startsWith('!') ? result.catch(() => {}) : result);
    }
  });
  return [await run('a'), (await notes.list()).join('')];
}

test.each([
  [['START TRANSACTION READ WRITE', '+a', '/* a /* b */ */ -- c\n Abort', 'Begin Work;', '+b', 'END'], 'b'],
  [['begin', '+a', 'begin', '+b', 'rollback', 'begin', '+c', 'commit', 'commit'], 'ac'],
  [['begin; +a; begin; +b; commit; rollback; +c'], 'c'],
  [['+a', '!begin; +b; +a; commit', 'rollback', '+c'], 'ac'],
  [['begin', '+a', 'commit and chain', '+b', 'rollback'], 'a'],
  [['begin', 'savepoint s', '+a', 'rollback to s', '+b', 'commit'], 'b'],
  [['+a', 'begin', '+b'], 'ab'],
  [['begin read only', '!+a', 'rollback', '+b', 'begin read only'], 'b'],
  [['begin', 'set transaction isolation level serializable', '+a', 'commit'], 'a'],
  [[`select '; commit', $x$; end$x$, E'\\'; commit' as "; abort"; do $$ begin null; end $$; +a`], 'a'],
  [
    ['create function pg_temp.f() returns int language sql begin atomic select case when true then 1 end; end; +a'],
    'a',
  ],
])('%j commits the notes %j', async (queries, expected) => {
  expect(await runQueries(queries)).toEqual(['committed', expected]);
});

test.each([
  [['+a', '/* hidden */ commit'], /must not commit/],
  [['+a; commit; begin'], /must not commit/],
  [['begin', '+a', 'commit', 'commit'], /must not commit/],
  [['begin', '+a', "prepare transaction 'x'"], /must not commit/],
  [['+a', 'begin isolation level serializable'], /before any query/],
  [['begin', '+a', 'commit', 'select 1 / 0'], /division by zero/],
])('%j fails and commits nothing', async (queries, expected) => {
  expect(await runQueries(queries)).toEqual([expect.stringMatching(expected), '']);
});

test('queries that are not awaited keep their order around a nested transaction', async () => {
  const notes = await createNotes(database);
  const { run } = await startHandler('handle', database, (_id, { client }) => {
    for (const text of ['begin', notes.insertSql('a'), 'rollback', notes.insertSql('b')]) client.query(text, () => {});
  });
  expect([await run('a'), await notes.list()]).toEqual(['committed', ['b']]);
});

test('concurrent nested transactions are rejected', async () => {
  const { run } = await startHandler('handle', database, (_id, { client }) =>
    Promise.all([1, 2].map(() => drizzle(client).transaction(async () => {}))),
  );
  expect(await run('a')).toMatch(/cannot run concurrently/);
});

test.each(TRANSACTIONAL_KINDS)(
  'in %s code, a rollback keeps the writes of a concurrent tx.transaction',
  async (kind) => {
    const notes = await createNotes(database);
    const { run } = await startHandler(kind, database, async (_id, { tx }) => {
      const insertNote = (parent, note) =>
        parent.transaction(async (nested) => {
          await nested.execute(sql.raw(notes.insertSql(note)));
          if (note.startsWith('rolled back')) nested.rollback();
        });
      await Promise.allSettled([
        insertNote(tx, 'a'),
        insertNote(tx, 'rolled back 1'),
        tx.transaction((nested) =>
          Promise.allSettled([insertNote(nested, 'b'), insertNote(nested, 'rolled back 2'), insertNote(tx, 'c')]),
        ),
      ]);
    });
    expect(await run('a')).toBe('committed');
    expect(await notes.list()).toEqual(['a', 'b', 'c']);
  },
);
