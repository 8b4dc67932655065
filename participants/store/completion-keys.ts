import type pg from 'pg';
import type { Database } from '../../shared/postgres/database.ts';
import { encodeBinaryArray } from '../../shared/postgres/sql.ts';
import { SagaboxError } from '../../shared/util/errors.ts';
import type { HandlerOutcome } from '../core/index.ts';
import { buildPrefixSql } from './prefix-sql.ts';

export const MAX_EARLY_ANSWERS = 100_000;
/** A row with an answer takes more than this. A table too small for `MAX_EARLY_ANSWERS` of them is not counted. */
const MIN_ROW_BYTES = 48;

/** An answer without a value has no outcome until it is known whether a command or an undo waits for it. */
export type EarlyAnswer = HandlerOutcome | { kind: 'empty' };

export interface CompletionKeyAddress {
  command: string;
  key: string;
}

/** What is stored under a key of `defer({ key })`. */
export interface CompletionKey extends CompletionKeyAddress {
  stepId: string | null;
  /** Whether the step's `run` deferred with this key. */
  isForRun: boolean;
  /** Set if the step's `compensate` deferred with this key. */
  undoGeneration: number | null;
  /** `HandlerAttempt.keySerial` of the latest attempt that deferred with this key. */
  keySerial: number;
  answer: EarlyAnswer | null;
}

export type KeyedAnswer = CompletionKeyAddress & { answer: EarlyAnswer };
export type KeptAnswer = KeyedAnswer & { ttlMs: number };

/** A FROM item for the addresses in the first two parameters, which `encodeAddresses` returns. */
const ADDRESSES_SQL = 'unnest($1::text[], $2::text[]) with ordinality as a (command, key, ordinal)';
/** Joins the rows `k` to `ADDRESSES_SQL`. The redundant last condition lets any join method use the primary key. */
const HAS_ADDRESS_SQL = 'k.command = a.command and k.key = a.key and k.key = any ($2::text[])';

function encodeAddresses(addresses: readonly CompletionKeyAddress[]): Buffer[] {
  const commands = addresses.map(({ command }) => command);
  const keys = addresses.map(({ key }) => key);
  return [encodeBinaryArray('text', commands), encodeBinaryArray('text', keys)];
}

/** A key that belongs to a step is deleted with the step's row. `kept_at` and `expires_at` are those of `answer`. */
export function buildCompletionKeysTableSql(schema: string, stepsTable: string): string {
  return `create table ${schema}.completion_keys (
  command text collate "C",
  key text collate "C",
  step_id text collate "C" references ${stepsTable} on delete cascade,
  is_for_run boolean not null default false,
  undo_generation int,
  key_serial int not null default 0,
  answer json,
  kept_at timestamptz,
  expires_at timestamptz,
  primary key (key, command)
);
create index completion_keys_step on ${schema}.completion_keys (step_id) where step_id is not null;
create index completion_keys_expiry on ${schema}.completion_keys (expires_at) where expires_at is not null`;
}

/** The table `completion_keys`. A transaction locks keys before the rows of their steps. */
export class CompletionKeyStore {
  readonly #db: Database;
  readonly #table: string;

  constructor(db: Database) {
    this.#db = db;
    this.#table = `${db.schema}.completion_keys`;
  }

  /**
   * Returns the entry of each of `addresses`, which must be distinct. It inserts a key that is new, so that a step and its
   * answer that arrive together are serialized.
   */
  lock(client: pg.ClientBase, addresses: readonly CompletionKeyAddress[]): Promise<CompletionKey[]> {
    const sql = `with locked as (
        insert into ${this.#table} (command, key) select command, key from ${ADDRESSES_SQL} order by key, command
        on conflict (key, command) do update set key = excluded.key returning *)
      select command, key, step_id as "stepId", is_for_run as "isForRun", undo_generation as "undoGeneration",
        key_serial as "keySerial", answer
      from locked join ${ADDRESSES_SQL} using (command, key) order by ordinal`;
    return this.#db.query(sql, encodeAddresses(addresses), { client });
  }

  /** Assigns locked keys to their steps, and removes their early answers. */
  async assign(client: pg.ClientBase, entries: readonly CompletionKey[]): Promise<void> {
    if (entries.length === 0) return;
    const sql = `update ${this.#table} k set step_id = e."stepId", is_for_run = e."isForRun",
        undo_generation = e."undoGeneration", key_serial = e."keySerial", answer = null, expires_at = null
      from ${ADDRESSES_SQL} join json_to_recordset($3::text::json)
        as e (command text, key text, "stepId" text, "isForRun" boolean, "undoGeneration" int, "keySerial" int)
        using (command, key)
      where ${HAS_ADDRESS_SQL}`;
    const assignments = JSON.stringify(entries.map((entry) => ({ ...entry, answer: undefined })));
    await this.#db.query(sql, [...encodeAddresses(entries), assignments], { client });
  }

  /** Stores answers under locked keys. Throws if they would exceed `MAX_EARLY_ANSWERS`. */
  async keepAnswers(client: pg.ClientBase, answers: readonly KeptAnswer[]): Promise<void> {
    if (!answers[0]) return;
    const sql = `update ${this.#table} k set answer = ($3::text[])[ordinal]::json, kept_at = clock_timestamp(),
        expires_at = clock_timestamp() + ($4::text::float8[])[ordinal] * interval '1 ms'
      from ${ADDRESSES_SQL} where ${HAS_ADDRESS_SQL}
        and (pg_relation_size(k.tableoid) < ${MAX_EARLY_ANSWERS * MIN_ROW_BYTES}
          or not exists (select from ${this.#table} where expires_at is not null offset ${MAX_EARLY_ANSWERS - answers.length}))
      returning 1`;
    const texts = answers.map(({ answer }) => JSON.stringify(answer));
    const values = [
      ...encodeAddresses(answers),
      encodeBinaryArray('text', texts),
      `{${answers.map(({ ttlMs }) => ttlMs)}}`,
    ];
    if ((await this.#db.query(sql, values, { client })).length === answers.length) return;
    throw new SagaboxError(
      'too_many_early_answers',
      `No step of "${answers[0].command}" has deferred with this key, and ${MAX_EARLY_ANSWERS} answers already wait for their steps. Check that defer({ key }) and completeByKey use the same key.`,
    );
  }

  /** Deletes those of the locked `entries` that have neither a step nor an answer. */
  async deleteUnused(client: pg.ClientBase, entries: readonly CompletionKey[]): Promise<void> {
    const unused = entries.filter(({ stepId, answer }) => stepId === null && answer === null);
    if (unused.length === 0) return;
    const sql = `delete from ${this.#table} k using ${ADDRESSES_SQL}
      where ${HAS_ADDRESS_SQL} and step_id is null and answer is null`;
    await this.#db.query(sql, encodeAddresses(unused), { client });
  }

  async deleteForSteps(client: pg.ClientBase, stepIdPrefix: string): Promise<void> {
    const sql = `delete from ${this.#table} where ${buildPrefixSql('step_id', '$1')}`;
    await this.#db.query(sql, [stepIdPrefix], { client });
  }

  /** Deletes up to `maxCount` answers that no step has taken within their TTL or `retentionMs`, and returns them. */
  async deleteExpiredAnswers(client: pg.ClientBase, retentionMs: number, maxCount: number): Promise<KeyedAnswer[]> {
    const sql = `with expired as (
        select command, key, step_id, answer from ${this.#table}
        where expires_at is not null and (expires_at < now() or extract(epoch from now() - kept_at) * 1000 > $2::float8)
        limit $1 for update skip locked
      ), deleted as (
        delete from ${this.#table} where (command, key) in (select command, key from expired where step_id is null)
      ), cleared as (
        update ${this.#table} set answer = null, expires_at = null
        where (command, key) in (select command, key from expired where step_id is not null)
      )
      select command, key, answer from expired`;
    return this.#db.query(sql, [maxCount, retentionMs], { client });
  }
}
