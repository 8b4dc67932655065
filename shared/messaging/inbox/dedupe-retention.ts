import pg from 'pg';
import type { SchemaModule } from '../../postgres/migrate.ts';
import { buildEpochMsSql } from '../../postgres/sql.ts';
import { defineStoredFunction, type StoredFunction } from '../../postgres/stored-function.ts';
import { BackgroundLoop } from '../../service/background-loop.ts';
import type { Component, ServiceContext } from '../../service/context.ts';
import { waitUntilSettled } from '../../util/deadline.ts';
import { CONFLICT_STATE } from '../handlers/errors.ts';

export const DEFAULT_RETENTION_MS: number = 30 * 86_400_000;
const PURGE_BATCH_SIZE = 1000;
const BATCH_INTERVAL_MS = 10;

/** A table of processed messages. A row is purged once its `keep_from`, if not null, is older than the retention. */
export interface DedupeTable {
  /** The purge horizon is stored in the one-row table `<table>_horizon` and in the sequence `<table>_purging`. */
  table: string;
  /** The primary key column. */
  keyColumn: string;
  /** The column with the message's time. The horizon is later than this time in every purged row. */
  timeColumn: string;
}

export function buildHorizonTableSql(schema: string, { table }: DedupeTable): string {
  return `create table ${schema}.${table}_horizon (horizon bigint not null, single boolean primary key default true check (single));
insert into ${schema}.${table}_horizon values (0);
create sequence ${schema}.${table}_purging;
create index ${table}_keep_from on ${schema}.${table} (keep_from) where keep_from is not null`;
}

const quoteSequenceName = (schema: string, table: string): string => pg.escapeLiteral(`${schema}.${table}_purging`);

/** Reads the horizon. The sequence is ahead during a purge, but only the table survives logical replication. */
export const buildHorizonSql = (schema: string, { table }: DedupeTable): string =>
  `(select greatest(horizon, pg_sequence_last_value(${quoteSequenceName(schema, table)})) from ${schema}.${table}_horizon where single)`;

/**
 * PL/pgSQL that raises `CONFLICT_STATE` if `time` is before the horizon. Run it after inserting rows: an insert can
 * reuse a purged key only once the purge has committed, and by then the purge has set the sequence. A transaction sees
 * the current value of a sequence regardless of its snapshot.
 */
export function buildHorizonCheckSql(schema: string, { table }: DedupeTable, time: string): string {
  return `if ${time} < pg_sequence_last_value(${quoteSequenceName(schema, table)}) then
    raise 'The message is older than the purge horizon' using errcode = '${CONFLICT_STATE}';
  end if`;
}

/** Purges a `DedupeTable` in the background. The horizon advances only past rows that were actually deleted. */
export class DedupeRetention implements Component {
  readonly storage: SchemaModule;
  readonly #loop: BackgroundLoop;

  constructor(service: ServiceContext, storage: SchemaModule, table: DedupeTable, retentionMs = DEFAULT_RETENTION_MS) {
    const { db } = service;
    const purge = definePurgeFunction(db.schema, table);
    this.storage = { ...storage, functions: [...storage.functions, purge] };
    this.#loop = new BackgroundLoop(`The purge of ${table.table}`, service, async () => {
      const [row] = await db.query<{ result: number }>(purge, [Math.ceil(Math.min(retentionMs, 2 ** 52))]);
      return row?.result === PURGE_BATCH_SIZE ? BATCH_INTERVAL_MS : Math.min(Math.max(retentionMs / 2, 50), 60_000);
    });
  }

  start(): void {
    this.#loop.start();
  }

  stop(deadline: AbortSignal): Promise<void> {
    return waitUntilSettled(this.#loop.stop(), deadline);
  }
}

function definePurgeFunction(schema: string, { table, keyColumn: key, timeColumn: time }: DedupeTable): StoredFunction {
  const sequence = quoteSequenceName(schema, table);
  return defineStoredFunction(schema, {
    name: `${table}_purge`,
    args: ['retention_ms int8'],
    returns: 'int',
    body: `
declare
  cutoff int8 := ${buildEpochMsSql('clock_timestamp()')} - retention_ms;
  purged_count int;
  latest_time int8;
begin
  with deleted as (
    delete from ${schema}.${table} where ${key} = any (array(
      select ${key} from ${schema}.${table} where keep_from < cutoff
      order by keep_from limit ${PURGE_BATCH_SIZE} for update skip locked))
    returning ${time})
  select count(*), max(${time}) into purged_count, latest_time from deleted;
  update ${schema}.${table}_horizon set horizon = latest_time + 1 where single and horizon <= latest_time;
  if found then
    perform setval(${sequence}, greatest(latest_time + 1, pg_sequence_last_value(${sequence}), 1));
  end if;
  return purged_count;
end`,
  });
}
