// A latest-only event is superseded by a committed latest-only event of the same topic, key and type with a higher
// `seq`. Nothing is written to record that: each read decides it, so a rollback or a crash needs no handling.
//
// A relay that stays behind would find a successor for every event of a busy key, and send none. So it reads a backlog
// in passes. The horizon of a pass is the highest `seq` at its start, and no event beyond it supersedes one within it.
import type { Database } from '../../postgres/database.ts';
import { parseMaxSeq } from '../../postgres/snapshot-cursor.ts';
import { defineStoredFunction, type StoredFunction } from '../../postgres/stored-function.ts';
import type { CursorGroup } from '../transport/sharded-table/cursor-groups.ts';
import { MESSAGE_COLUMNS, type MessageRow } from './message-sql.ts';

type SequencedRow = MessageRow & { seq: number };

const formatGroupId = ({ shards, routes }: CursorGroup): string => `${shards} ${routes}`;

/** The passes of the cursor groups that are behind. Any horizon is safe, so they are kept only in memory. */
export class PassTracker {
  /** `tableEndSeq` is from the group's last page, and becomes the horizon of its next pass. */
  readonly #passesByGroupId = new Map<string, { horizonSeq: number; tableEndSeq: number }>();

  /** Returns the horizon for the next read of `group`, or null if every event may supersede. */
  getHorizonSeq(group: CursorGroup): number | null {
    const pass = this.#passesByGroupId.size > 0 ? this.#passesByGroupId.get(formatGroupId(group)) : undefined;
    if (!pass) return null;
    const maxSeq = parseMaxSeq(group.cursor);
    if (pass.horizonSeq <= maxSeq) pass.horizonSeq = pass.tableEndSeq;
    return pass.horizonSeq > maxSeq ? pass.horizonSeq : null;
  }

  /** Records a page of `group`. Deletes the passes of groups that have caught up or are not in `allGroups`. */
  recordPage(group: CursorGroup, tableEndSeq: number | undefined, allGroups: readonly CursorGroup[]): void {
    const passes = this.#passesByGroupId;
    if (tableEndSeq === undefined && passes.size === 0) return;
    const groupId = formatGroupId(group);
    if (tableEndSeq === undefined) passes.delete(groupId);
    else passes.set(groupId, { horizonSeq: passes.get(groupId)?.horizonSeq ?? tableEndSeq, tableEndSeq });
    for (const staleId of new Set(passes.keys()).difference(new Set(allGroups.map(formatGroupId))))
      passes.delete(staleId);
  }
}

/**
 * Returns the `seq` of each latest-only event in a range that is not superseded. `horizon_seq` may be null. It is a
 * function instead of a subquery, which Postgres would also initialize in reads that have no latest-only event.
 */
export function buildCurrentSeqsFunction(schema: string): StoredFunction {
  return defineStoredFunction(schema, {
    name: 'outbox_current_seqs',
    args: ['after_seq int8', 'through_seq int8', 'horizon_seq int8'],
    returns: 'int8[]',
    volatility: 'stable',
    settings: ['enable_bitmapscan = off', 'enable_sort = off'],
    // Each `order by` has only one matching index, so a plan that was made for an empty table cannot use the other.
    body: `
begin
  return array(select o.seq from ${schema}.outbox o
    where o.seq > after_seq and o.seq <= through_seq and o.latest_only and (
      select (n.key, n.topic, n.type) = (o.key, o.topic, o.type)
        and (o.seq <= horizon_seq and n.seq > horizon_seq) is not true from ${schema}.outbox n
      where n.latest_only and (n.key, n.topic, n.type, n.seq) > (o.key, o.topic, o.type, o.seq)
      order by n.key, n.topic, n.type, n.seq limit 1) is not true
    order by o.seq);
end`,
  });
}

const buildCallSql = (schema: string, argsSql: string): string =>
  `${schema}.${buildCurrentSeqsFunction(schema).name}(${argsSql})`;

/** SQL for whether the outbox row `o` is not superseded. */
export const buildIsCurrentSql = (schema: string, horizonSql = 'null'): string =>
  `case when o.latest_only then o.seq = any (${buildCallSql(schema, `o.seq - 1, o.seq, ${horizonSql}`)}) else true end`;

/** `buildIsCurrentSql` for the `whereSql` of a page. One call serves all new rows, and is made only if one needs it. */
export const buildIsCurrentInPageSql = (schema: string, horizonSql: string): string =>
  `case when o.latest_only and o.seq > max_seq
    then o.seq = any ((select ${buildCallSql(schema, `max_seq, page_end, ${horizonSql}`)})::int8[])
    else ${buildIsCurrentSql(schema, horizonSql)} end`;

/**
 * Reads the event that the latest-only event at `seq` has superseded last. Returns undefined if there is none, or if
 * another message of the topic and key lies between the two, because that message may have been sent already.
 */
export async function readPredecessor(db: Database, event: SequencedRow): Promise<SequencedRow | undefined> {
  const [row] = await db.query<SequencedRow>(
    `select seq, ${MESSAGE_COLUMNS} from (select * from ${db.schema}.outbox
       where latest_only and (key, topic, type) = ($1, $2, $3) and seq < $4 order by seq desc limit 1) predecessor
     where not exists (select from ${db.schema}.outbox
       where seq > predecessor.seq and seq < $4 and (key, topic) = ($1, $2))`,
    [event.key, event.topic, event.type, event.seq],
  );
  return row;
}
