import type { Database } from '../../postgres/database.ts';
import type { Statement } from '../../postgres/pipeline/pipeline.ts';
import type { Page } from '../../postgres/snapshot-cursor.ts';
import { defineStoredFunction, type StoredFunction } from '../../postgres/stored-function.ts';
import { type CursorGroup, getTopics } from '../transport/sharded-table/cursor-groups.ts';
import { PageReader, type ReadRequest } from '../transport/sharded-table/page-reader.ts';
import { buildCurrentSeqsFunction, buildIsCurrentInPageSql, PassTracker } from './latest-only.ts';
import { HEADERS, type MessageRow } from './message-sql.ts';
import { buildLineKeySql, buildPackLinesSql, decodePackLine } from './pack-format.ts';
import { PayloadCache } from './payload-cache.ts';
import { buildShardSql } from './schema.ts';

/** Larger pages drain a backlog slightly faster, but raise the peak memory of the process disproportionately. */
export const MAX_PAGE_ROWS = 200;
export const MAX_PAGE_BYTES: number = 2 * 1024 * 1024;
/** The messages of a pack take up to about this many times its size in memory. */
const PACK_SIZE_FACTOR = 8;

/** One message. The messages of a pack share their `seq`. */
export interface OutboxRow extends MessageRow {
  seq: number;
  latest_only: boolean | null;
  /** True if this message or an earlier one of its topic and key is blocked. */
  is_blocked: boolean;
}

/** The `payload` of an ordinary row is null if it is cached. */
type StoredRow =
  | (Omit<OutboxRow, 'payload' | 'is_blocked'> & { payload: Buffer | null; blocked_ids: string[] | null })
  | { id: null; seq: number; pack_lines: string | null; blocked_ids: string[] | null };

/** Reads pages of the outbox, and unpacks their rows. */
export class OutboxReader extends PageReader<OutboxRow> {
  readonly functions: readonly StoredFunction[];
  readonly payloadCache: PayloadCache = new PayloadCache();
  readonly #passes = new PassTracker();

  constructor(db: Database) {
    const { schema } = db;
    const blockedFunction = buildBlockedIdsFunction(schema);
    const linesFunction = buildShardLinesFunction(schema);
    const blockedIdsSql = `case when exists (select from ${schema}.outbox_held_keys)
      then ${schema}.${blockedFunction.name}(o.seq, o.id, o.key, o.topic, o.payload) end`;
    const packLinesSql = `case when o.id is not null then null when cardinality(shards) = shard_count
      then convert_from(o.payload, 'UTF8') else ${schema}.${linesFunction.name}(o.payload, shards, shard_count) end`;
    super(db, {
      name: 'outbox_read',
      table: `${schema}.outbox`,
      args: ['cached_ids text[]', 'horizon_seq int8'],
      whereSql: buildIsCurrentInPageSql(schema, 'horizon_seq'),
      shardSql: buildShardSql('o.key', 'shard_count'),
      sizeSql: `octet_length(o.payload) * case when o.id is null then ${PACK_SIZE_FACTOR} else 1 end`,
      columns: [
        ...HEADERS.map(([, name, type]) => ({ name, type, sql: `o.${name}` })),
        {
          name: 'payload',
          type: 'bytea',
          sql: 'case when o.id is not null and o.id <> all (cached_ids) then o.payload end',
        },
        { name: 'pack_lines', type: 'text', sql: packLinesSql },
        { name: 'latest_only', type: 'bool', sql: 'o.latest_only' },
        { name: 'blocked_ids', type: 'text[]', sql: blockedIdsSql },
      ],
      maxRows: MAX_PAGE_ROWS,
      maxBytes: MAX_PAGE_BYTES,
    });
    this.functions = [buildCurrentSeqsFunction(schema), blockedFunction, linesFunction, this.readFunction];
  }

  override createStatement(
    request: ReadRequest,
    group: CursorGroup,
    onPage: (page: Page<OutboxRow>) => void,
  ): Statement {
    const cachedPayloads = this.payloadCache.getSnapshot();
    const topics = request.filtersTopics ? getTopics(group.routes) : undefined;
    const onStoredPage = (page: Page<unknown>): void => {
      this.#passes.recordPage(group, page.tableEndSeq, request.allGroups);
      const rows = (page.rows as StoredRow[]).flatMap((row) => this.#unpackRow(row, cachedPayloads));
      onPage({ ...page, rows: topics ? rows.filter(({ topic }) => topics.includes(topic)) : rows });
    };
    const extraValues = [[...cachedPayloads.keys()], this.#passes.getHorizonSeq(group)];
    return super.createStatement(request, group, onStoredPage, extraValues);
  }

  #unpackRow(row: StoredRow, cachedPayloads: ReadonlyMap<string, Buffer>): OutboxRow[] {
    const { seq, blocked_ids: blockedIds } = row;
    if (row.id === null) {
      return (row.pack_lines?.split('\n') ?? []).map((line) => {
        const message = decodePackLine(line);
        return Object.assign(message, {
          seq,
          latest_only: null,
          is_blocked: blockedIds?.includes(message.id) ?? false,
        });
      });
    }
    const payload = row.payload ?? (cachedPayloads.get(row.id) as Buffer);
    return [Object.assign(row, { payload, is_blocked: blockedIds?.includes(row.id) ?? false })];
  }
}

// These are functions instead of subqueries, which Postgres would initialize in every read, needed or not.

/** Returns the ids of those messages of an outbox row that are blocked, or follow a blocked one of their topic and key. */
function buildBlockedIdsFunction(schema: string): StoredFunction {
  const buildIsBlockedSql = (keySql: string, topicSql: string): string =>
    `(select min(h.seq) from ${schema}.outbox_held h where h.key = ${keySql} and h.topic = ${topicSql}) <= row_seq`;
  return defineStoredFunction(schema, {
    name: 'outbox_blocked_ids',
    args: ['row_seq int8', 'row_id text', 'row_key text', 'row_topic text', 'row_payload bytea'],
    returns: 'text[]',
    volatility: 'stable',
    body: `
begin
  if row_id is not null then return case when ${buildIsBlockedSql('row_key', 'row_topic')} then array[row_id] end; end if;
  return array(select m.id from ${schema}.outbox_unpack(row_payload) m where ${buildIsBlockedSql('m.key', 'm.topic')});
end`,
  });
}

/** Returns the lines of a pack whose keys belong to `shards`, or null if there are none. */
function buildShardLinesFunction(schema: string): StoredFunction {
  return defineStoredFunction(schema, {
    name: 'outbox_shard_lines',
    args: ['pack bytea', 'shards int[]', 'shard_count int'],
    returns: 'text',
    volatility: 'stable',
    readsTables: false,
    body: `
begin
  return (select string_agg(line, chr(10)) from unnest(${buildPackLinesSql('pack')}) line
    where ${buildShardSql(buildLineKeySql('line'), 'shard_count')} = any (shards));
end`,
  });
}
