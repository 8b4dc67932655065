import type pg from 'pg';
import { isConflict, isContention } from '../../shared/messaging/handlers/errors.ts';
import { buildSingleMessageParameters } from '../../shared/messaging/outbox/message-sql.ts';
import type { Outbox } from '../../shared/messaging/outbox/outbox.ts';
import type { Statement } from '../../shared/postgres/pipeline/pipeline.ts';
import { encodeBinaryArray } from '../../shared/postgres/sql.ts';
import type { Message } from '../../shared/protocol/message.ts';
import type { ServiceContext } from '../../shared/service/context.ts';
import { Batcher } from '../../shared/util/batcher.ts';
import { hasCode } from '../../shared/util/errors.ts';
import { isFinished, type StepDecision, type StepRow } from '../core/index.ts';
import { CompletionKeyStore } from './completion-keys.ts';
import { buildPrefixSql } from './prefix-sql.ts';
import { RateLimitStore } from './rate-limit-store.ts';
import { createStepSchema, PROCESSED_STEPS, RECORD_SQL, REVISION_SQL, type StepSchema } from './schema.ts';
import {
  buildStepChange,
  buildWriteParameters,
  createEmptyLookup,
  getChangeBytes,
  type RequestContext,
  type StepChange,
  type StepLookup,
} from './step-change.ts';

/** A row that a transaction has locked, and its new value. */
export type RowReplacement = { stepId: string; row: StepRow };

interface LookupRow {
  id: string | null;
  revision_or_horizon: number;
  step_record: StepRow;
  is_worker_alive: boolean | null;
}

/** Reads and writes `processed_steps` in batches. Each write adds its replies to the outbox in the same statement. */
export class StepStore {
  readonly schema: StepSchema;
  readonly outbox: Outbox;
  readonly keys: CompletionKeyStore;
  readonly rateLimits: RateLimitStore;
  readonly #service: ServiceContext;
  readonly #lookupBatcher = new Batcher<string, StepLookup>((stepIds) => this.#lookUpBatch(stepIds));
  readonly #prefixBatcher = new Batcher<string, boolean>((prefixes) => this.#findPendingPrefixes(prefixes));
  readonly #writeBatcher = new Batcher<StepChange, boolean>((changes) => this.#writeBatch(changes), getChangeBytes);

  constructor(service: ServiceContext, outbox: Outbox) {
    this.#service = service;
    this.outbox = outbox;
    this.schema = createStepSchema(service.db);
    this.keys = new CompletionKeyStore(service.db);
    this.rateLimits = new RateLimitStore(service.db, this.schema.applyPermitOperations);
  }

  lookUp(stepId: string): Promise<StepLookup> {
    return this.#lookupBatcher.add(stepId);
  }

  /**
   * Locks the rows until the transaction of `client` ends, so that `writeInTransaction` cannot conflict. Returns a function
   * that gives the lookup of each of `stepIds`.
   */
  async lookUpForUpdate(client: pg.ClientBase, stepIds: readonly string[]): Promise<(stepId: string) => StepLookup> {
    const emptyLookup = createEmptyLookup(this.#generation);
    if (stepIds.length === 0) return () => emptyLookup;
    const condition = 'step_id = any ($1::text[]) order by step_id';
    const lookups = await this.#lockRows(client, condition, [encodeBinaryArray('text', stepIds)]);
    return (stepId) => lookups.get(stepId) ?? emptyLookup;
  }

  /** Locks up to `maxCount` rows whose step ids start with `prefix` and follow `afterStepId`. Returns them in order. */
  lookUpPrefixForUpdate(
    client: pg.ClientBase,
    prefix: string,
    afterStepId: string,
    maxCount: number,
  ): Promise<Map<string, StepLookup>> {
    const condition = `${buildPrefixSql('step_id', '$1')} and step_id > $2 order by step_id limit $3`;
    return this.#lockRows(client, condition, [prefix, afterStepId, maxCount]);
  }

  /** Writes rows that `client` has locked, with no reply. The retention of a row that becomes finished starts now. */
  async replaceRows(client: pg.ClientBase, replacements: RowReplacement[]): Promise<void> {
    const { db, clock } = this.#service;
    const changes = replacements.map(({ stepId, row }) => ({
      id: stepId,
      new_record: JSON.stringify(row),
      finished_at: isFinished(row) ? clock.now() : null,
    }));
    const sql = `update ${db.schema}.${PROCESSED_STEPS.table}
      set record = new_record::json, output = null, revision = ${REVISION_SQL} + 1,
        keep_from = coalesce(keep_from, finished_at)
      from json_to_recordset($1::json) as change (id text, new_record text, finished_at int8) where step_id = id`;
    await db.query(sql, [JSON.stringify(changes)], { client });
  }

  /** Whether `inbox_pending` holds a request whose deduplication key starts with `keyPrefix`. */
  hasPendingRequest(keyPrefix: string, client?: pg.ClientBase): Promise<boolean> {
    return client
      ? this.#findPendingPrefixes([keyPrefix], client).then(([isPending]) => isPending === true)
      : this.#prefixBatcher.add(keyPrefix);
  }

  /** Commits outside any handler's transaction. Returns false if the row has changed since `lookup`. */
  async writeDecision(context: RequestContext, lookup: StepLookup, decision: StepDecision): Promise<boolean> {
    return decision.row || decision.reply ? this.writeChange(this.buildChange(context, lookup, decision)) : true;
  }

  writeChange(change: StepChange): Promise<boolean> {
    return this.#writeBatcher.add(change);
  }

  async writeInTransaction(client: pg.ClientBase, changes: StepChange[]): Promise<void> {
    await this.#service.db.query(this.schema.writeSteps, buildWriteParameters(changes), { client });
  }

  /** Builds the final statement of a handler's transaction. It raises an error if a row has changed since its lookup. */
  buildFinalStatement(changes: StepChange[]): Statement {
    const { db } = this.#service;
    const { writeSteps, insertStep, updateStep } = this.schema;
    const { stepId, record, output, revision, horizonCheckTime, keepFrom, worker, messages } = changes[0] as StepChange;
    if (changes.length > 1 || record === undefined || messages.length !== 1) {
      return db.statements.call(writeSteps, buildWriteParameters(changes));
    }
    const messageValues = buildSingleMessageParameters(messages[0] as Message);
    const values = [stepId, record, output, revision, horizonCheckTime, keepFrom, worker, ...messageValues];
    return db.statements.call(horizonCheckTime === null ? updateStep : insertStep, values);
  }

  buildChange(context: RequestContext, lookup: StepLookup, decision: StepDecision): StepChange {
    const change = buildStepChange(this.#service.name, this.#service.clock.now(), context, lookup, decision);
    this.outbox.cachePayloads(change.messages);
    return change;
  }

  get #generation(): number {
    return this.#service.db.timeline.generation;
  }

  async #lockRows(client: pg.ClientBase, condition: string, values: unknown[]): Promise<Map<string, StepLookup>> {
    const { db } = this.#service;
    const sql = `select step_id, ${RECORD_SQL} as record, ${REVISION_SQL} as revision
      from ${db.schema}.${PROCESSED_STEPS.table} where ${condition} for update`;
    const rows = await db.query<{ step_id: string; record: StepRow; revision: number }>(sql, values, { client });
    const emptyLookup = createEmptyLookup(this.#generation);
    return new Map(rows.map(({ step_id, record, revision }) => [step_id, { ...emptyLookup, row: record, revision }]));
  }

  async #lookUpBatch(stepIds: string[]): Promise<StepLookup[]> {
    const generation = this.#generation;
    const rows = await this.#service.db.query<LookupRow>(this.schema.lookUpSteps, [encodeBinaryArray('text', stepIds)]);
    const rowsById = new Map(rows.map((row) => [row.id, row]));
    const horizon = rowsById.get(null)?.revision_or_horizon ?? 0;
    const notFound = createEmptyLookup(generation, horizon);
    return stepIds.map((stepId) => {
      const row = rowsById.get(stepId);
      if (!row) return notFound;
      return {
        row: row.step_record,
        revision: row.revision_or_horizon,
        horizon,
        isWorkerAlive: !!row.is_worker_alive,
        generation,
      };
    });
  }

  async #findPendingPrefixes(prefixes: string[], client?: pg.ClientBase): Promise<boolean[]> {
    const { name, db } = this.#service;
    const values = [name, encodeBinaryArray('text', prefixes)];
    const rows = await db.query<{ pending_prefix: string }>(this.schema.findPendingPrefixes, values, { client });
    const pendingPrefixes = new Set(rows.map((row) => row.pending_prefix));
    return prefixes.map((prefix) => pendingPrefixes.has(prefix));
  }

  /** After a conflict, bisects `changes` to isolate it. The halves are not awaited, so later batches are not delayed. */
  async #writeBatch(changes: StepChange[]): Promise<(boolean | Promise<boolean>)[]> {
    const generation = Math.min(...changes.map((change) => change.generation));
    try {
      await this.#service.db.query(this.schema.writeSteps, buildWriteParameters(changes), { generation });
    } catch (error) {
      if (hasCode(error, 'timeline_changed')) return changes.map(() => false);
      if (!isConflict(error) && !isContention(error)) throw error;
      if (changes.length === 1) return [false];
      const middle = changes.length >> 1;
      return [changes.slice(0, middle), changes.slice(middle)].flatMap((half) => {
        const results = this.#writeBatch(half);
        return half.map(async (_, index) => (await results)[index] ?? false);
      });
    }
    if (changes.some(({ messages }) => messages.length > 0)) this.outbox.wake();
    return changes.map(() => true);
  }
}
