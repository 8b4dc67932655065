// `waiting_signals` holds the signals and cancellations that were addressed by a business key which no saga had yet.
// due-addresses.ts matches them with `business_keys`. A claim commits before each delivery, and is undone if the
// delivery fails without a crash, so `claim_count` counts the crashes.
import type pg from 'pg';
import type { Database } from '../../shared/postgres/database.ts';
import { isLockTimeout, runWithLockTimeout } from '../../shared/postgres/lock-wait-queue.ts';
import { defineStoredFunction, type StoredFunction } from '../../shared/postgres/stored-function.ts';
import type { Input } from '../core/input.ts';
import type { Status } from '../core/record.ts';
import { LIVE_STATUSES } from './schema.ts';

/** The sagas named `saga`, of any version, whose business key `name` has `value`. */
export interface KeyAddress {
  saga: string;
  name: string;
  value: string;
}

export type KeyedInput = Extract<Input, { type: 'signal' | 'cancel' }>;

export interface KeyMatch {
  /** At most two of the live sagas that have the key. */
  liveIds: string[];
  /** The newest saga that has the key. */
  latest: { id: string; status: Status } | null;
  /** A saga that has the key and has accepted a signal with the same idempotency key. */
  duplicateSagaId: string | null;
  /** Whether a waiting signal has the same idempotency key. */
  isWaitingDuplicate: boolean;
  waitingCount: number;
}

export interface WaitingSignal {
  id: number;
  input: KeyedInput;
  crashCount: number;
}

const CLAIM_DURATION_MS = 5000;
/** With statistics from a time when a table was empty, the planner would otherwise read all of it. */
export const INDEX_PLANS_SQL = 'set local enable_seqscan = off; set local enable_bitmapscan = off; set local jit = off';
/** A predicate on the rows `w` of `waiting_signals` and `a`, an address. */
const HAS_ADDRESS = 'w.saga = a.saga and w.key_name = a.name and w.key_value = a.value';

export interface KeyQuery extends KeyAddress {
  signalKey: string | undefined;
}

/** The function returns a `KeyMatch` for each `KeyQuery` in the JSON array `queries`, in order, from one snapshot. */
export function buildMatchKeysFunction(schema: string): StoredFunction {
  return defineStoredFunction(schema, {
    name: 'match_keys',
    args: ['queries json'],
    returns: `table ("liveIds" text[], latest json, "duplicateSagaId" text, "isWaitingDuplicate" boolean, "waitingCount" int)`,
    volatility: 'stable',
    body: `
begin
  return query
  select m.* from rows from (json_to_recordset(queries) as (saga text, name text, value text, "signalKey" text))
    with ordinality as a (saga, name, value, signal_key, ordinal),
  lateral (
    with matches as materialized (
      select t.id, t.status, k.created_at from ${schema}.business_keys k,
        lateral (select id, status, saga from ${schema}.sagas t where t.id = k.saga_id limit 1) t
      where k.value = a.value and k.name = a.name and t.saga = a.saga)
    select array(select id from matches where status in ('${LIVE_STATUSES.join("', '")}') order by created_at limit 2),
      (select json_build_object('id', id, 'status', status) from matches order by created_at desc limit 1),
      (select id from matches where a.signal_key is not null and exists (
        select from ${schema}.signal_keys s where s.saga_id = matches.id and s.key = a.signal_key offset 0) limit 1),
      exists (select from ${schema}.waiting_signals w where ${HAS_ADDRESS} and w.signal_key = a.signal_key offset 0),
      (select count(*)::int from ${schema}.waiting_signals w where ${HAS_ADDRESS})) m
  order by a.ordinal;
end`,
  });
}

/** Returns false, and inserts nothing, if a waiting signal of `address` has the same idempotency key. */
export async function insertWaitingSignal(
  db: Database,
  { saga, name, value }: KeyAddress,
  input: KeyedInput,
  ttlMs: number,
  client: pg.ClientBase | undefined,
): Promise<boolean> {
  const rows = await db.query(
    `insert into ${db.schema}.waiting_signals (saga, key_name, key_value, signal_key, expires_at, input)
     values ($1, $2, $3, $4, clock_timestamp() + $5::float8 * interval '1 ms', $6::text::json)
     on conflict do nothing returning 1 as inserted`,
    [saga, name, value, input.type === 'signal' ? (input.key ?? null) : null, ttlMs, JSON.stringify(input)],
    { client },
  );
  return rows.length > 0;
}

export interface SignalClaim extends KeyAddress {
  limit: number;
  includesUnexpired: boolean;
}

/**
 * Claims the oldest signals of each address, or only expired ones, and returns a list for each of `claims`. A list is
 * empty while another replica has a claim on that address, or a sender's transaction has taken its signals.
 */
export async function claimWaitingSignals(db: Database, claims: readonly SignalClaim[]): Promise<WaitingSignal[][]> {
  const lockNames = claims.map(({ saga, name, value }) =>
    JSON.stringify(['sagabox waiting signals', db.schemaName, saga, name, value]),
  );
  const signals = await db.transaction(async (client) => {
    await client.query(INDEX_PLANS_SQL);
    // Every replica takes the locks in one order, so no two deadlock.
    const lockSql = 'select pg_advisory_xact_lock(hashtextextended(name, 0)) from unnest($1::text[]) name';
    await db.query(lockSql, [lockNames.sort()], { client });
    return db.query<WaitingSignal & { ordinal: number }>(
      `with chosen as materialized (
         select w.id, a.ordinal::int
         from rows from (json_to_recordset($1::json) as (saga text, name text, value text, "limit" int, "includesUnexpired" boolean))
           with ordinality as a (saga, name, value, max_rows, includes_unexpired, ordinal),
         lateral (
           select id from (select id, expires_at from ${db.schema}.waiting_signals w where ${HAS_ADDRESS} offset 0) w
           where a.includes_unexpired or expires_at <= now() order by id limit a.max_rows) w
         where not exists (select from ${db.schema}.waiting_signals w where ${HAS_ADDRESS} and claimed_until >= now() offset 0)
       ), blocked as materialized (
         select distinct ordinal from chosen where id <> all (array(
           select id from ${db.schema}.waiting_signals where id = any (array(select id from chosen)) for update skip locked))
       ), claimed as (
         update ${db.schema}.waiting_signals
         set claim_count = claim_count + 1, claimed_until = now() + interval '${CLAIM_DURATION_MS} ms'
         where id = any (array(select id from chosen where ordinal not in (select ordinal from blocked)))
         returning id, input, claim_count - 1 as "crashCount")
       select * from claimed join chosen using (id) order by id`,
      [JSON.stringify(claims)],
      { client },
    );
  });
  const signalsByOrdinal = Map.groupBy(signals, ({ ordinal }) => ordinal);
  return claims.map((_, index) => signalsByOrdinal.get(index + 1) ?? []);
}

/** Undoes the claims, except on signals that a sender's open transaction has taken since. */
export async function releaseWaitingSignals(db: Database, ids: readonly number[]): Promise<void> {
  const buildSql = (lockOption: string): string => `update ${db.schema}.waiting_signals
    set claim_count = claim_count - 1, claimed_until = default
    where id = any (array(select id from ${db.schema}.waiting_signals where id = any ($1) for update ${lockOption}))`;
  try {
    // A claim that remains counts as a crash, so this first waits out the brief locks of other replicas.
    await runWithLockTimeout(db, (client) => db.query(buildSql(''), [ids], { client }));
  } catch (error) {
    if (!isLockTimeout(error)) throw error;
    await db.query(buildSql('skip locked'), [ids]);
  }
}

/** Returns the ids that still had a row. The others were erased, or delivered by a replica with an earlier claim. */
export async function deleteWaitingSignals(
  db: Database,
  ids: readonly number[],
  client: pg.ClientBase,
): Promise<Set<number>> {
  const sql = `delete from ${db.schema}.waiting_signals where id = any ($1) returning id`;
  return new Set((await db.query<{ id: number }>(sql, [ids], { client })).map(({ id }) => id));
}

/** A query for the ids of the signals that wait for any business key of `sagaRow`, the alias of a row of `sagas`. */
export function buildSagaSignalIdsSql(schema: string, sagaRow: string): string {
  return `select w.id from (select saga_id, ${sagaRow}.saga, name, value from ${schema}.business_keys) a,
    lateral (select id from ${schema}.waiting_signals w where ${HAS_ADDRESS} offset 0) w where a.saga_id = ${sagaRow}.id`;
}

/** Deletes and returns the signals that wait for the saga `sagaId`, oldest first. */
export function takeWaitingSignals(
  db: Database,
  sagaId: string,
  client: pg.ClientBase,
): Promise<(WaitingSignal & { address: KeyAddress })[]> {
  const sql = `with deleted as (
      delete from ${db.schema}.waiting_signals where id = any (array(
        select ids.id from ${db.schema}.sagas t, lateral (${buildSagaSignalIdsSql(db.schema, 't')}) ids where t.id = $1))
      returning id, input, claim_count - (claimed_until >= now() is true)::int as "crashCount",
        json_build_object('saga', saga, 'name', key_name, 'value', key_value) as address)
    select * from deleted order by id`;
  return db.query(sql, [sagaId], { client });
}
