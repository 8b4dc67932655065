import type pg from 'pg';
import { hasCode } from '../util/errors.ts';

/** Built-in type ids, which are the same in every Postgres. */
const ELEMENT_TYPES = { bytea: 17, text: 25, json: 114 } as const;

const itemsByBinaryArray = new WeakMap<Buffer, readonly (string | Buffer | null)[]>();

/** An array parameter in Postgres's binary form, which avoids escaping and unescaping every quote. */
export function encodeBinaryArray(
  type: keyof typeof ELEMENT_TYPES,
  items: readonly (string | Buffer | null)[],
): Buffer {
  let size = 20;
  for (const item of items) size += 4 + (item === null ? 0 : Buffer.byteLength(item));
  const buffer = Buffer.allocUnsafe(size);
  let offset = 0;
  // The header: dimension count, null flag, element type, length and lower bound.
  for (const field of [1, Number(items.includes(null)), ELEMENT_TYPES[type], items.length, 1]) {
    offset = buffer.writeInt32BE(field, offset);
  }
  for (const item of items) {
    const length =
      item === null ? -1 : typeof item === 'string' ? buffer.write(item, offset + 4) : item.copy(buffer, offset + 4);
    offset = buffer.writeInt32BE(length, offset) + Math.max(length, 0);
  }
  itemsByBinaryArray.set(buffer, items);
  return buffer;
}

/** The items of a result of `encodeBinaryArray`, for a driver that sends only text. Undefined for any other buffer. */
export function getBinaryArrayItems(buffer: Buffer): readonly (string | Buffer | null)[] | undefined {
  return itemsByBinaryArray.get(buffer);
}

/** SQL for a timestamp as milliseconds since the Unix epoch. */
export const buildEpochMsSql = (timestamp: string): string => `floor(extract(epoch from ${timestamp}) * 1000)::int8`;
/** SQL for milliseconds since the Unix epoch as a timestamp. */
export const buildTimestampSql = (ms: string): string => `to_timestamp((${ms})::float8 / 1000)`;

/** SQL that selects lz4 for `columns`, if available. With the default compression, large writes cost 3 times as much. */
export const buildLz4Sql = (table: string, ...columns: string[]): string => `do $$ begin
  if exists (select from pg_settings where name = 'default_toast_compression' and 'lz4' = any (enumvals)) then
    alter table ${table} ${columns.map((column) => `alter column ${column} set compression lz4`).join(', ')};
  end if;
end $$`;

/** The SQLSTATE of a lock timeout. */
export const LOCK_NOT_AVAILABLE = '55P03';

/** The SQLSTATE of an error from Postgres, also if Drizzle or Prisma has wrapped it. */
export function getSqlState(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  if ('severity' in error) return (error as pg.DatabaseError).code;
  return Reflect.get(error, 'meta')?.driverAdapterError?.cause?.originalCode ?? getSqlState(error.cause);
}

/** Whether the cause of `error` is the server's state (connection, resources, shutdown, read-only), not the statement. */
export function isServerUnavailableError(error: unknown): boolean {
  if (hasCode(error, 'database_read_only') || hasCode(error, 'timeline_changed')) return true;
  return /^(08|53|57P|58|25006)/.test(getSqlState(error) ?? '');
}
