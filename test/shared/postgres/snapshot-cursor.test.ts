import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { Database } from '../../../shared/postgres/database.ts';
import {
  buildCursorColumnsSql,
  buildPageFunction,
  START_CURSOR,
  toPage,
} from '../../../shared/postgres/snapshot-cursor.ts';
import { defineStoredFunction } from '../../../shared/postgres/stored-function.ts';
import { getDefaultLogger } from '../../../shared/telemetry/log.ts';
import { createTestDatabase } from '../../helpers/database.ts';

const WRITERS = [0, 1, 2];
const MAX_PAGE_BYTES = 12;
const INSERT_SQL = 'insert into log (size) select $1 from generate_series(1, $2) returning seq::int';

const anyWriter = fc.nat(WRITERS.length - 1);
const anyAction = fc.oneof(
  { weight: 3, arbitrary: fc.record({ writer: anyWriter, rowCount: fc.integer({ min: 1, max: 4 }), size: fc.nat(9) }) },
  { weight: 2, arbitrary: fc.record({ writer: anyWriter, endSql: fc.constantFrom('commit', 'commit', 'rollback') }) },
  { weight: 3, arbitrary: fc.record({ maxPageRows: fc.integer({ min: 1, max: 5 }) }) },
);

async function beginTransaction(pool) {
  const client = await pool.connect();
  onTestFinished(() => client.release(true));
  await client.query('begin');
  return client;
}

test('in any interleaving of writers and reads, each row is read once, after all rows committed before it', async () => {
  const { pool } = await createTestDatabase();
  const db = new Database('public', { pool }, getDefaultLogger());
  const columns = [{ name: 'size', type: 'int', sql: 'o.size' }];
  const pageFunction = defineStoredFunction(
    'public',
    buildPageFunction({ name: 'page', table: 'log', sizeSql: 'o.size', columns }),
  );
  await pool.query(`create sequence numbers; create table log (${buildCursorColumnsSql(`'numbers'`)}, size int);
    create index on log (seq); create index on log (epoch, txid); ${pageFunction.createSql}`);
  const clients = await Promise.all(WRITERS.map(() => beginTransaction(pool)));
  const commitAll = WRITERS.map((writer) => ({ writer, endSql: 'commit' }));
  let cursor = START_CURSOR;
  let catchUpPageCount = 0;

  const property = fc.property(fc.array(anyAction, { minLength: 20, maxLength: 50 }), async (actions) => {
    const uncommittedByWriter = WRITERS.map(() => []);
    const committedSeqs = [];
    const predecessorsBySeq = new Map();
    const readSeqs = [];
    const readPage = async (maxRows) => {
      const {
        rows,
        nextCursor: next,
        hasMore: more,
      } = toPage(await db.query(pageFunction, [cursor, maxRows, MAX_PAGE_BYTES]));
      readSeqs.push(...rows.map(({ seq }) => seq));
      cursor = next;
      if (next.split('/').length > 3) catchUpPageCount++;
      return more;
    };
    for (const { writer, rowCount, size, endSql, maxPageRows } of [...actions, ...commitAll]) {
      if (maxPageRows) {
        await readPage(maxPageRows);
      } else if (endSql) {
        await clients[writer].query(`${endSql} and chain`);
        const writtenSeqs = uncommittedByWriter[writer].splice(0);
        if (endSql === 'commit') committedSeqs.push(...writtenSeqs);
      } else {
        for (const { seq } of (await clients[writer].query(INSERT_SQL, [size, rowCount])).rows) {
          predecessorsBySeq.set(seq, [...committedSeqs, ...uncommittedByWriter[writer]]);
          uncommittedByWriter[writer].push(seq);
        }
      }
    }
    while (await readPage(3));
    expect(readSeqs.toSorted()).toEqual(committedSeqs.toSorted());
    for (const [index, seq] of readSeqs.entries()) {
      expect(readSeqs.slice(0, index)).toEqual(expect.arrayContaining(predecessorsBySeq.get(seq)));
    }
  });
  await fc.assert(property, { seed: 6, numRuns: 120, endOnFailure: true });
  expect(catchUpPageCount).toBeGreaterThan(20);
});
