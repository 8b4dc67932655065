import type pg from 'pg';
import type { Database } from '../../shared/postgres/database.ts';
import type { SchemaModule } from '../../shared/postgres/migrate.ts';
import type { Statement } from '../../shared/postgres/pipeline/pipeline.ts';
import { buildTimestampSql } from '../../shared/postgres/sql.ts';
import { defineStoredFunction, type StoredFunction } from '../../shared/postgres/stored-function.ts';
import type { Component } from '../../shared/service/context.ts';
import { Batcher } from '../../shared/util/batcher.ts';
import type { HistoryEntry } from '../core/history.ts';
import type { Input, SignalInput } from '../core/input.ts';
import type { Catalog } from '../definition/catalog.ts';
import { buildClaimDueFunction, type ClaimRequest, type DueWork } from './claim-due.ts';
import { decodeHistory, type EncodedEntry } from './history-encoding.ts';
import type { LoadedSaga } from './load.ts';
import { buildEnqueueFunction, buildFindTargetsFunction, type SignalTarget } from './mailbox.ts';
import { buildSagaMigrations } from './migrations.ts';
import { buildPurgeFunction } from './purge.ts';
import type { SagaWriteRow, StoredSaga } from './saga-change.ts';
import { type LoadOptions, SagaLoader } from './saga-loader.ts';
import { LIVE_STATUSES } from './schema.ts';
import { buildMatchKeysFunction, type KeyMatch, type KeyQuery } from './waiting-signals.ts';
import { buildWriteFunction, buildWriteParameters } from './write.ts';

/** How long a write waits for a lock, as when a caller's open transaction is starting the same id. It then fails. */
type LockWait = 'unlimited' | 'short' | 'minimal';

interface SignalAddress {
  id: string;
  key: string | undefined;
}

/** Returns the signal that `input` is, or that it sends after a start. */
export function findSignal(input: Input | undefined): SignalInput | undefined {
  if (input?.type === 'signal') return input;
  return input?.type === 'start' ? input.signal : undefined;
}

/** The orchestrator's tables, and the statements that the runtime runs on them. */
export class SagaStore implements Component {
  readonly storage: SchemaModule;
  readonly storedFunctions: Record<
    'lockOrTimeOut' | 'load' | 'claimDue' | 'findTargets' | 'matchKeys' | 'enqueue' | 'purge',
    StoredFunction
  >;
  readonly loader: SagaLoader;
  readonly #writeFunctions: Record<LockWait, StoredFunction>;
  readonly #db: Database;
  readonly #retentionMs: number;
  readonly #targetBatcher = new Batcher((addresses: SignalAddress[]) => this.findSignalTargets(addresses));
  readonly #keyBatcher = new Batcher((queries: KeyQuery[]) => this.matchKeys(queries));

  constructor(db: Database, catalog: Catalog, retentionMs: number = Infinity) {
    const { schema } = db;
    this.#db = db;
    this.#retentionMs = retentionMs;
    this.loader = new SagaLoader(db, catalog);
    this.#writeFunctions = {
      unlimited: buildWriteFunction(schema, []),
      short: buildWriteFunction(schema, ['lock_timeout = 250']),
      minimal: buildWriteFunction(schema, ['lock_timeout = 10']),
    };
    this.storedFunctions = {
      lockOrTimeOut: defineStoredFunction(schema, {
        name: 'lock_saga',
        args: ['locked_id text'],
        returns: 'void',
        settings: ['lock_timeout = 500'],
        body: `begin perform from ${schema}.sagas where id = locked_id for no key update; end`,
      }),
      load: this.loader.loadFunction,
      claimDue: buildClaimDueFunction(schema),
      findTargets: buildFindTargetsFunction(schema),
      matchKeys: buildMatchKeysFunction(schema),
      enqueue: buildEnqueueFunction(schema),
      purge: buildPurgeFunction(schema),
    };
    this.storage = {
      name: 'sagas',
      migrations: buildSagaMigrations(schema),
      functions: [...Object.values(this.#writeFunctions), ...Object.values(this.storedFunctions)],
    };
  }

  /** Returns the ids of the sagas that were not written, because another writer has changed or locked them. */
  async write(
    rows: readonly SagaWriteRow[],
    lockWait: LockWait,
    options: { client?: pg.ClientBase; afterCommit?: Statement | undefined; generation?: number },
  ): Promise<string[]> {
    const requestedAt = performance.now();
    const [result] = await this.#db.query<{ conflicted_ids: string[]; now_ms: number }>(
      this.#writeFunctions[lockWait],
      buildWriteParameters(rows, this.#retentionMs),
      options,
    );
    if (!result) throw new Error('The stored function write_sagas returned no row.');
    this.#db.clock.update(result.now_ms, requestedAt);
    return result.conflicted_ids;
  }

  /** The result omits the ids beyond the byte limit of one read. */
  load(ids: readonly string[], client?: pg.ClientBase): Promise<Map<string, LoadedSaga>> {
    return this.loader.load(ids, { client });
  }

  /**
   * As `load`, and sets `usedSignalKeys` for the signals in `jobs`. The keys are read after the sagas, because a key
   * that is accepted later also changes `serial`, which the write checks.
   */
  async loadForInputs(
    ids: readonly string[],
    jobs: readonly { id: string; input?: Input | undefined }[],
    client?: pg.ClientBase,
    options?: LoadOptions,
  ): Promise<Map<string, LoadedSaga>> {
    const loaded = await this.loader.load(ids, { ...options, client });
    const addresses = jobs.flatMap(({ id, input }) => {
      const key = findSignal(input)?.key;
      return key === undefined ? [] : { id, key };
    });
    const targets = addresses.length > 0 ? await this.findSignalTargets(addresses, client) : [];
    for (const [index, { id, key }] of addresses.entries()) {
      const saga = loaded.get(id);
      if (!saga || !targets[index]?.is_key_used) continue;
      saga.usedSignalKeys ??= new Set();
      saga.usedSignalKeys.add(key);
    }
    return loaded;
  }

  /** Without `client`, concurrent calls share one query. Each caller gets its own copy of the saga. */
  find(id: string, client?: pg.ClientBase): Promise<StoredSaga | undefined> {
    return this.loader.find(id, client);
  }

  /** For history views: `steps` also has the retired steps whose history rows have not been pruned. */
  findWithRetiredSteps(id: string): Promise<StoredSaga | undefined> {
    return this.loader.findWithRetiredSteps(id);
  }

  /** Locks the sagas' rows, in the order of the ids, until the transaction of `client` ends. Waits for other holders. */
  async lockSagas(ids: readonly string[], client: pg.ClientBase): Promise<void> {
    const sql = `select from ${this.#db.schema}.sagas where id = any ($1::text[]) order by id for no key update`;
    await this.#db.query(sql, [ids], { client });
  }

  /** As `lockSagas`, but fails with SQLSTATE 55P03 after a short wait. */
  async lockSagaOrTimeOut(id: string, client: pg.ClientBase): Promise<void> {
    await this.#db.query(this.storedFunctions.lockOrTimeOut, [id], { client });
  }

  /** Whether a row that was written in a caller's transaction has been committed. */
  async isCommitted({ after }: SagaWriteRow): Promise<boolean> {
    const rows = await this.#db.query(
      `select from ${this.#db.schema}.history where saga_id = $1 and serial = $2 and at = ${buildTimestampSql('$3::bigint')}`,
      [after.record.id, after.serial, after.updatedAt],
    );
    return rows.length > 0;
  }

  async claimDue({ versionKeys, limit, timersNotBefore, scanFrom, usesLockCursors }: ClaimRequest): Promise<DueWork> {
    const requestedAt = performance.now();
    const values = [versionKeys, limit, Math.floor(timersNotBefore), Math.floor(scanFrom), usesLockCursors];
    const [due] = await this.#db.query<DueWork>(this.storedFunctions.claimDue, values);
    if (!due) throw new Error('The stored function claim_due returned no row.');
    this.#db.clock.update(due.now_ms, requestedAt);
    return due;
  }

  async findSignalTarget(id: string, key?: string, client?: pg.ClientBase): Promise<SignalTarget | undefined> {
    return client ? (await this.findSignalTargets([{ id, key }], client))[0] : this.#targetBatcher.add({ id, key });
  }

  async findSignalTargets(addresses: SignalAddress[], client?: pg.ClientBase): Promise<(SignalTarget | undefined)[]> {
    const values = [addresses.map(({ id }) => id), addresses.map(({ key }) => key)];
    const rows = await this.#db.query<SignalTarget>(this.storedFunctions.findTargets, values, { client });
    const rowsByOrdinal = new Map(rows.map((row) => [row.ordinal, row]));
    return addresses.map((_, index) => rowsByOrdinal.get(index + 1));
  }

  /** Reads the sagas and the waiting signals of an address. Without `client`, concurrent calls share one query. */
  async matchKey(query: KeyQuery, client?: pg.ClientBase): Promise<KeyMatch> {
    return client ? ((await this.matchKeys([query], client))[0] as KeyMatch) : this.#keyBatcher.add(query);
  }

  matchKeys(queries: KeyQuery[], client?: pg.ClientBase): Promise<KeyMatch[]> {
    return this.#db.query(this.storedFunctions.matchKeys, [JSON.stringify(queries)], { client });
  }

  /** Inserts `input` into the saga's mailbox. Returns false, and inserts nothing, if it is a signal with a used key. */
  async enqueue(id: string, input: Input, client?: pg.ClientBase, generation?: number): Promise<boolean> {
    const values = [id, input.type === 'signal' ? (input.key ?? null) : null, JSON.stringify(input)];
    const [row] = await this.#db.query<{ result: boolean }>(this.storedFunctions.enqueue, values, {
      client,
      generation,
    });
    return row?.result === true;
  }

  /** Deletes messages whose saga was purged while they were being inserted. */
  async deleteMailboxMessages(ids: number[]): Promise<void> {
    await this.#db.query(`delete from ${this.#db.schema}.mailbox where id = any ($1::int8[])`, [ids]);
  }

  async readHistory(id: string): Promise<{ serial: number; at: Date; entries: HistoryEntry[] }[]> {
    const query = `select serial, at, entries from ${this.#db.schema}.history where saga_id = $1 order by serial`;
    const rows = await this.#db.query<{ serial: number; at: Date; entries: EncodedEntry[] }>(query, [id]);
    return rows.map((row) => ({ ...row, entries: decodeHistory(row.entries) }));
  }

  /** Returns one page of the ids of a version's live sagas, in ascending order. */
  async listLiveIds(saga: string, version: number, afterId: string, limit: number): Promise<string[]> {
    const rows = await this.#db.query<{ id: string }>(
      `select id from ${this.#db.schema}.sagas
       where status = any ($1) and saga = $2 and version = $3 and id > $4 order by id limit $5`,
      [LIVE_STATUSES, saga, version, afterId, limit],
      { timeoutMs: Infinity },
    );
    return rows.map(({ id }) => id);
  }
}
