import { createHash } from 'node:crypto';
import { inspect, isDeepStrictEqual } from 'node:util';
import type pg from 'pg';
import { z } from 'zod';
import { functionSchema } from '../messaging/handlers/handler-options.ts';
import { defineStoredFunction, type StoredFunction } from '../postgres/stored-function.ts';
import type { ServiceContext } from '../service/context.ts';
import { formatError, SagaboxError } from '../util/errors.ts';
import { checkName } from '../util/identifiers.ts';
import { toJson } from '../util/json.ts';
import { parseWithSchema } from '../util/validation.ts';
import type { StoredEvent, StreamReader } from './stream-reader.ts';

/** Folds a stream's events into a state. */
export interface Reducer<State, Data = unknown> {
  /** Snapshots are kept under this name. */
  name: string;
  /**
   * Enables snapshots. Reducers with the same `name` and `version` share them, so the version must change with any
   * code that `apply` calls and any value that it captures. Without a version, every load reads the whole stream.
   */
  version?: number | string | undefined;
  initial(): State;
  apply(state: State, event: StoredEvent<Data>): State;
  /** With a `version`, a load that folds this many events saves a snapshot. Default 100; `Infinity` for none. */
  snapshotEvery?: number | undefined;
}

export interface Loaded<State> {
  state: State;
  /** For the `expectedVersion` of the next append. */
  version: number;
}

const MAX_STATE_BYTES = 16 * 1024 * 1024;

const reducerSchema = z.strictObject({
  name: z.string(),
  version: z.union([z.int().min(1), z.string().min(1)]).optional(),
  initial: functionSchema,
  apply: functionSchema,
  snapshotEvery: z.union([z.int().min(1), z.literal(Number.POSITIVE_INFINITY)]).optional(),
});

/** Loads a stream's state. A snapshot is only a cache: the result is the same if one cannot be saved. */
export class StateLoader {
  readonly saveSnapshotFunction: StoredFunction;
  readonly #service: ServiceContext;
  readonly #streamReader: StreamReader;
  readonly #fingerprints = new WeakMap<object, string>();
  readonly #warnedReducers = new Set<string>();

  constructor(service: ServiceContext, streamReader: StreamReader) {
    const { schema } = service.db;
    this.#service = service;
    this.#streamReader = streamReader;
    // The function runs in the caller's transaction, since the events may be uncommitted, and must not block or abort it.
    this.saveSnapshotFunction = defineStoredFunction(schema, {
      name: 'events_snapshot',
      args: ['stream_id text', 'reducer_name text', 'reducer_fingerprint text', 'new_version int', 'new_state json'],
      returns: 'void',
      settings: ['lock_timeout = 1'],
      body: `
begin
  insert into ${schema}.snapshots as s values (stream_id, reducer_name, reducer_fingerprint, new_version, new_state)
  on conflict (stream, reducer) do update set fingerprint = reducer_fingerprint, version = new_version, state = new_state
  where s.version < new_version or s.fingerprint <> reducer_fingerprint;
exception when lock_not_available or serialization_failure or read_only_sql_transaction or insufficient_privilege then
  null;
end`,
    });
  }

  async loadState<State>(stream: string, reducer: Reducer<State>, client?: pg.ClientBase): Promise<Loaded<State>> {
    const fingerprint = this.#getFingerprint(reducer);
    const { name, snapshotEvery = 100 } = reducer;
    // A function's text does not show what it captures or calls, so only a declared version identifies a reducer.
    const usesSnapshots = reducer.version !== undefined && Number.isFinite(snapshotEvery);
    const snapshotKey = usesSnapshots ? { name, fingerprint } : undefined;
    let state = reducer.initial();
    let version = 0;
    let appliedCount = 0;
    for await (const { snapshot, events } of this.#streamReader.readPages(stream, {}, client, snapshotKey)) {
      if (snapshot) ({ state, version } = snapshot as Loaded<State>);
      for (const event of events) {
        state = reducer.apply(state, event);
        version = event.version;
        if (state === undefined || state instanceof Promise) {
          const message = `Reducer "${name}" must return the next state synchronously, but returned undefined or a promise for "${event.type}".`;
          throw new SagaboxError('invalid_definition', message);
        }
      }
      appliedCount += events.length;
    }
    if (appliedCount < snapshotEvery) return { state, version };
    const json = this.#trySerializeState(reducer, state);
    const values = [stream, name, fingerprint, version, json];
    if (json) await this.#service.db.query(this.saveSnapshotFunction, values, { client });
    return { state, version };
  }

  /** Returns undefined if `state` cannot have a snapshot, and logs the reason once for each reducer. */
  #trySerializeState<State>({ name, version }: Reducer<State>, state: State): string | undefined {
    try {
      if (version === undefined) throw new Error('The reducer has no `version`.');
      const json = toJson(state, 'The state', MAX_STATE_BYTES);
      if (isDeepStrictEqual(json, state) && !hasSharedReference(state, new Set())) return JSON.stringify(json);
      throw new Error('JSON would change the state, which has an undefined property or a shared object, for example.');
    } catch (error) {
      const message = 'No snapshot is saved for this reducer, so each load reads the whole stream';
      if (!this.#warnedReducers.has(name))
        this.#service.log.warn({ reducer: name, error: formatError(error) }, message);
      this.#warnedReducers.add(name);
      return undefined;
    }
  }

  #getFingerprint<State>(reducer: Reducer<State>): string {
    const cached = this.#fingerprints.get(reducer);
    if (cached) return cached;
    parseWithSchema(reducerSchema, reducer, 'The reducer', 'invalid_definition');
    checkName(reducer.name, "A reducer's name");
    const initialState = inspect(reducer.initial(), { depth: null, maxArrayLength: null, maxStringLength: null });
    const source = JSON.stringify([reducer.version, initialState, `${reducer.initial}`, `${reducer.apply}`]);
    const fingerprint = createHash('sha256').update(source).digest('base64url');
    this.#fingerprints.set(reducer, fingerprint);
    return fingerprint;
  }
}

/** Whether one object occurs twice in `value`. JSON would make two copies, and a mutation would then reach only one. */
function hasSharedReference(value: unknown, visited: Set<object>): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (visited.has(value)) return true;
  visited.add(value);
  return Object.values(value).some((child) => hasSharedReference(child, visited));
}
