import pg from 'pg';
import type { StoredFunctionSource } from './stored-function.ts';

/**
 * A position in an insert-only table, from which each committed row is read once, however transactions overlap.
 *
 * A cursor is the text `epoch/snapshot/maxSeq`. It has read the rows with `seq <= maxSeq`, except rows of `epoch` that
 * were invisible to `snapshot`. Those are the late rows, and the next page begins with the ones that have committed
 * since. `epoch` is the start time of the Postgres server. Transaction ids are compared only within one epoch, so a
 * restore, a failover or a restart needs no special handling.
 *
 * If the late rows exceed one page, a catch-up reads them in order of `seq`. Until it ends, the cursor has three more
 * fields, `epoch/snapshot/seq`: the snapshot that the catch-up leads to, and the last `seq` that it has read.
 */
export type Cursor = string;

/** The cursor before the first row. */
export const START_CURSOR: Cursor = '0/1:1:/0';

/** The columns that the table needs, with indexes on `(seq)` and `(epoch, txid)`. The sequence must have no cache. */
export const buildCursorColumnsSql = (sequence: string): string => `seq int8 not null default nextval(${sequence}),
  txid xid8 not null default pg_current_xact_id(),
  epoch timestamptz not null default pg_postmaster_start_time()`;

/** A statement that moves `sequence` past every `seq` of `table`. Logical replication does not copy sequences. */
export const buildAdvanceSequenceSql = (table: string, sequence: string): string =>
  `select setval(${pg.escapeLiteral(sequence)}, max(seq)) from ${table}
    having max(seq) > coalesce(pg_sequence_last_value(${pg.escapeLiteral(sequence)}), 0)`;

/** SQL for the server's epoch, in the format of a cursor. */
export const CURRENT_EPOCH_SQL = '(extract(epoch from pg_postmaster_start_time()) * 1000000)::int8::text';

const buildStartTimeSql = (epoch: string): string =>
  `(timestamptz 'epoch' + ${epoch}::int8 * interval '1 microsecond')`;

/** SQL expressions for the three fields of `cursor` that begin at `firstField`, which is 4 for those of a catch-up. */
function buildFieldsSql(cursor: string, firstField = 1) {
  const buildField = (index: number): string => `nullif(split_part(${cursor}, '/', ${firstField + index}), '')`;
  const [epochText, snapshot, maxSeq] = [buildField(0), `${buildField(1)}::pg_snapshot`, `${buildField(2)}::int8`];
  return { epochText, epoch: buildStartTimeSql(epochText), snapshot, maxSeq };
}

export const buildMaxSeqSql = (cursor: string): string => buildFieldsSql(cursor).maxSeq;
export const parseMaxSeq = (cursor: Cursor): number => Number(cursor.split('/')[2]);

/** `+ 0` keeps the planner from scanning the whole index on `seq`, and the lateral join from scanning the whole epoch. */
function buildLateRowsSql(table: string, cursor: Record<'epoch' | 'snapshot' | 'maxSeq', string>, columns = '*') {
  const selectSql = `select ${columns} from ${table} where epoch = ${cursor.epoch}`;
  return `(select * from (
  ${selectSql} and txid >= pg_snapshot_xmax(${cursor.snapshot})
  union all
  select written.* from pg_snapshot_xip(${cursor.snapshot}) as in_progress (id),
    lateral (${selectSql} and txid = in_progress.id offset 0) written
) invisible where seq + 0 <= ${cursor.maxSeq})`;
}

/** A subquery for the late rows of `cursor`. These and the rows above its `maxSeq` are all of its unread rows. */
export const buildLateCommitSql = (table: string, cursor: string): string =>
  buildLateRowsSql(table, buildFieldsSql(cursor));

/** SQL for whether `row` may be unread by `cursor`, for a scan of the whole table. */
export function buildIsUnreadSql(row: string, cursor: string): string {
  const { epoch, snapshot, maxSeq } = buildFieldsSql(cursor);
  const isLateSql = `not pg_visible_in_snapshot(${row}.txid, ${snapshot})`;
  const isNewEpochSql = `${row}.epoch = pg_postmaster_start_time()`;
  return `(${row}.seq > ${maxSeq} or case when ${row}.epoch = ${epoch} then ${isLateSql} else ${isNewEpochSql} end)`;
}

/** SQL for a cursor that has read every row that is visible to the statement. */
export const buildEndCursorSql = (table: string): string =>
  `concat_ws('/', ${CURRENT_EPOCH_SQL}, pg_current_snapshot(), (select coalesce(max(seq), 0) from ${table}))`;

/**
 * SQL for whether a prepared transaction that the server recovered at its start, or at a promotion, has written to
 * `table`. A recovered transaction has had no backend in this epoch, so its virtual transaction id begins with -1.
 */
export const buildRecoveredWriterSql = (table: string): string =>
  `exists (select from pg_locks l join pg_database d on d.oid = l.database
    where l.pid is null and l.virtualtransaction like '-1/%' and l.mode = 'RowExclusiveLock'
      and l.relation = '${table}'::regclass and d.datname = current_database())`;

export interface PageSource {
  name: string;
  /** The quoted, qualified name. Expressions below call its row `o`. */
  table: string;
  /** The result columns, in addition to `seq`. */
  columns: readonly { name: string; type: string; sql: string }[];
  /** SQL for the row's size in bytes. */
  sizeSql: string;
  /** Function arguments after `after_cursor`, `max_rows` and `max_bytes`. */
  args?: readonly string[];
  /**
   * The cursor skips rows that do not satisfy this SQL condition. It may refer to `max_seq` and `page_end`: each row of a
   * page that is not late has `seq > max_seq and seq <= page_end`.
   */
  whereSql?: string;
  /** SQL for the page's server incarnation. The default is the epoch. */
  serverIncarnationSql?: string;
}

/** A stored function that reads the next page in one round trip. Pass its rows to `toPage`. */
export function buildPageFunction(source: PageSource): StoredFunctionSource {
  const {
    name,
    table,
    columns,
    sizeSql: size,
    args = [],
    whereSql: where = 'true',
    serverIncarnationSql: run = CURRENT_EPOCH_SQL,
  } = source;
  const selectSql = `select null::json, o.seq, ${columns.map(({ sql }) => sql).join(', ')} from ${table} o`;
  const from = buildFieldsSql('after_cursor');
  const catchUp = buildFieldsSql('after_cursor', 4);
  const variables = { epoch: 'from_epoch', snapshot: 'from_snapshot', maxSeq: 'max_seq' };
  const lateRowsSql = `${buildLateRowsSql(table, variables)} o where (${where})`;
  return {
    name,
    args: ['after_cursor text', 'max_rows int', 'max_bytes int', ...args],
    returns: `table (page_head json, seq int8, ${columns.map((column) => `"${column.name}" ${column.type}`).join(', ')})`,
    volatility: 'stable',
    settings: ['enable_bitmapscan = off', 'enable_sort = off'],
    body: `
declare
  from_epoch timestamptz := ${from.epoch};
  from_snapshot pg_snapshot := ${from.snapshot};
  max_seq int8 := ${from.maxSeq};
  to_epoch_text text := coalesce(${catchUp.epochText}, ${CURRENT_EPOCH_SQL});
  to_epoch timestamptz := ${buildStartTimeSql('to_epoch_text')};
  to_snapshot pg_snapshot := coalesce(${catchUp.snapshot}, pg_current_snapshot());
  catch_up_seq int8 := ${catchUp.maxSeq};
  has_late_rows bool;
  late_seqs int8[];
  late_bytes int8;
  page_end int8;
  has_more bool;
  table_end int8;
begin
  -- Only a prepared transaction outlives its epoch. A cursor of the new epoch would miss its late rows.
  if catch_up_seq is null and from_epoch <> to_epoch and current_setting('max_prepared_transactions') <> '0' then
    if ${buildRecoveredWriterSql(table)} then
      raise exception 'A prepared transaction from before the database restarted has written to %. Commit it or roll it back.', '${table}';
    end if;
    -- One may have committed between the snapshot and the check above, so the caller reads again with a new snapshot.
    if exists (select from pg_snapshot_xip(to_snapshot) as in_progress (id) where pg_xact_status(in_progress.id) = 'committed') then
      page_head := json_build_object('run', ${run}, 'more', true, 'next', after_cursor);
      return next;
      return;
    end if;
  end if;

  if catch_up_seq is null and max_seq > 0 then
    if from_epoch <> to_epoch then
      -- Logical replication does not copy sequences, so new rows may have a seq below max_seq.
      max_seq := least(max_seq, (select min(seq + 0) - 1 from ${table} where epoch = to_epoch));
    end if;
    -- Most pages have no late rows, so check first with a query that has fewer branches and columns.
    if pg_snapshot_xmin(from_snapshot) = pg_snapshot_xmax(from_snapshot) then
      has_late_rows := exists (select from ${table}
        where epoch = from_epoch and txid >= pg_snapshot_xmax(from_snapshot) and seq + 0 <= max_seq);
    else
      has_late_rows := exists ${buildLateRowsSql(table, variables, 'seq')};
    end if;
    if has_late_rows then
      select array_agg(seq), sum(bytes) into late_seqs, late_bytes
      from (select o.seq, ${size} as bytes from ${lateRowsSql} limit max_rows + 1) late_rows;
    end if;
    if cardinality(late_seqs) > max_rows or late_bytes > max_bytes then
      catch_up_seq := (select min(o.seq + 0) - 1 from ${lateRowsSql});
    elsif late_seqs is not null then
      return query ${selectSql} where o.seq = any (late_seqs) order by o.seq;
    end if;
  end if;

  select max(seq) filter (where bytes_before < max_bytes), count(*) = max_rows or max(bytes_before) >= max_bytes
  into page_end, has_more
  from (select o.seq, sum(${size}) over (order by o.seq rows unbounded preceding) - ${size} as bytes_before
    from ${table} o where o.seq > coalesce(catch_up_seq, max_seq) order by o.seq limit max_rows) candidates;
  if has_more then table_end := (select o.seq from ${table} o order by o.seq desc limit 1); end if;

  if catch_up_seq is not null then
    page_end := least(page_end, max_seq);
    return query ${selectSql} where o.seq > catch_up_seq and o.seq <= page_end and (${where})
      and (o.epoch = from_epoch and not pg_visible_in_snapshot(o.txid, from_snapshot)) is true
      and (o.epoch <> to_epoch or pg_visible_in_snapshot(o.txid, to_snapshot))
      order by o.seq;
  elsif page_end is not null then
    return query ${selectSql} where o.seq > max_seq and o.seq <= page_end and (${where}) order by o.seq;
    max_seq := page_end;
  end if;

  page_head := json_build_object('run', ${run}, 'more', has_more is true or catch_up_seq is not null, 'end', table_end,
    'next', case when page_end < max_seq
    then concat_ws('/', ${from.epochText}, from_snapshot, max_seq, to_epoch_text, to_snapshot, page_end)
    else concat_ws('/', to_epoch_text, to_snapshot, max_seq) end);
  return next;
end`,
  };
}

export interface Page<Row> {
  /** In order of `seq`. */
  rows: Row[];
  nextCursor: Cursor;
  /** Whether to read the next page immediately. It can be true for a page without rows. */
  hasMore: boolean;
  /** The highest `seq` in the table. It is read only if the page has reached a limit. */
  tableEndSeq: number | undefined;
  /** The server incarnation. When it changes, replace any cursor in memory with the one saved in the database. */
  serverIncarnation: string;
}

/** Removes the last row of `rows`, which holds the page's metadata. */
export function toPage<Row>(rows: Row[]): Page<Row> {
  const { page_head } = rows.pop() as { page_head: { next: Cursor; more: boolean; end?: number | null; run: string } };
  const { next, more, end, run } = page_head;
  return { rows, nextCursor: next, hasMore: more, tableEndSeq: end ?? undefined, serverIncarnation: run };
}
