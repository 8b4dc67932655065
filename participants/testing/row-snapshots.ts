import { inspect } from 'node:util';
import type { Database } from '../../shared/postgres/database.ts';
import { formatError, SagaboxError } from '../../shared/util/errors.ts';

/** A table's name, a `select`, or a function that reads state from somewhere else, such as a gateway's sandbox. */
export type WatchTarget = string | (() => unknown);

const MAX_ROWS = 100_000;
const MAX_DIFF_LINES = 10;
const NO_TRUNCATION = { depth: null, maxArrayLength: null, maxStringLength: null };

/** Returns each watched row as a line of text. */
export async function readWatchedRows(db: Database, watch: readonly WatchTarget[]): Promise<string[]> {
  const lines: string[][] = [];
  for (const [index, target] of watch.entries()) {
    const isTable = typeof target === 'string' && !/^\s*(select|with|table|values)\s/i.test(target);
    const rows =
      typeof target === 'string' ? await selectRows(db, target, isTable) : [await target()].flat().map(formatValue);
    lines.push(rows.map((row) => `${isTable ? target : `watch[${index}]`} ${row}`));
  }
  return lines.flat();
}

async function selectRows(db: Database, source: string, isTable: boolean): Promise<string[]> {
  let rows: { row: string }[];
  try {
    const [table] = isTable
      ? await db.query<{ name: string }>('select $1::regclass::text as name', [source.trim()])
      : [];
    const relation = table?.name ?? `(${source.replace(/[\s;]+$/, '')}\n)`;
    rows = await db.query(`select to_jsonb(watched.*)::text as row from ${relation} as watched limit ${MAX_ROWS + 1}`);
  } catch (error) {
    throw new SagaboxError('invalid_options', `Cannot watch "${source}": ${formatError(error)}`, { cause: error });
  }
  if (rows.length <= MAX_ROWS) return rows.map(({ row }) => row);
  throw new SagaboxError('too_large', `"${source}" has over ${MAX_ROWS} rows. Watch a select that returns fewer.`);
}

function formatValue(value: unknown): string {
  return inspect(value, { ...NO_TRUNCATION, sorted: true, breakLength: Infinity });
}

/** Lists the removed (`-`) and added (`+`) rows. Returns an empty string if there are none. */
export function diffRows(before: readonly string[], after: readonly string[]): string {
  const countChanges = new Map<string, number>();
  for (const row of before) countChanges.set(row, (countChanges.get(row) ?? 0) - 1);
  for (const row of after) countChanges.set(row, (countChanges.get(row) ?? 0) + 1);
  const changes = [...countChanges].flatMap(([row, count]) =>
    count === 0 ? [] : `${count < 0 ? '-' : '+'} ${row.slice(0, 300)}`,
  );
  const truncationLine = changes.length > MAX_DIFF_LINES ? [`… and ${changes.length - MAX_DIFF_LINES} more`] : [];
  return [...changes.slice(0, MAX_DIFF_LINES), ...truncationLine].join('\n');
}
