import { randomUUID } from 'node:crypto';
import { type CallerTransaction, getTransactionClient } from '../shared/postgres/caller-transaction.ts';
import { toMetadata } from '../shared/protocol/metadata.ts';
import { toJsonInput } from '../shared/protocol/stored-form.ts';
import { getTraceContext, startSpan } from '../shared/telemetry/tracing.ts';
import { SagaboxError } from '../shared/util/errors.ts';
import { checkId } from '../shared/util/identifiers.ts';
import type { Decision } from './core/draft.ts';
import type { StartInput } from './core/input.ts';
import { hasPassedTag, listTags } from './core/tags.ts';
import { type HistoryView, toHistoryView } from './core/view.ts';
import { listAnnotations } from './core/xstate/value-annotations.ts';
import type { Saga, SignalOf } from './definition/saga.ts';
import { startInTransaction, submitInTransaction } from './runtime/caller-writes.ts';
import { createUnknownSagaError } from './runtime/errors.ts';
import { readSagaView } from './runtime/family.ts';
import { type BusinessKey, KeySender, type SignalByKeyResult, toKeyAddress } from './runtime/key-sender.ts';
import type { Runtime } from './runtime/runtime.ts';
import {
  checkSignalOptions,
  runInCallOrder,
  type SenderTransaction,
  type SignalOptions,
  SignalSender,
  toSignalInput,
} from './runtime/signal-sender.ts';
import { WaitingSignalSender } from './runtime/waiting-signal-sender.ts';
import type {
  CancelOptions,
  SagaApi,
  SignalByKeyOptions,
  StartOptions,
  TransactionOption,
  TypedSagaView,
  WaitOptions,
  WaitResult,
} from './saga-api.ts';
import { verifyVersions } from './store/versions.ts';

const DEFAULT_WAIT_TIMEOUT_MS = 60_000;
/** The last millisecond of the year 9999, which RFC 3339 can still express. */
const MAX_START_AT = 253_402_300_799_999;

/** Implements `SagaApi`. It works whether or not the service of `runtime` has been started. */
export class SagaOperations implements SagaApi {
  readonly signalSender: SignalSender;
  readonly keySender: KeySender;
  readonly waitingSignalSender: WaitingSignalSender;
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.signalSender = new SignalSender(runtime, (id, client) => this.waitingSignalSender.deliverToSaga(id, client));
    this.keySender = new KeySender(runtime, this.signalSender);
    this.waitingSignalSender = new WaitingSignalSender(runtime, this.keySender);
  }

  async startSaga<T extends Saga>(saga: T, options: StartOptions<T>): Promise<{ id: string; created: boolean }> {
    const runtime = this.#runtime;
    const { id, tx } = options;
    this.getDefinition(saga);
    const start = createStartInput(saga, options, runtime.service.clock.now());
    const transaction = toSenderTransaction(tx);
    const span = startSpan(`saga ${saga.name}`, getTraceContext(), {
      'sagabox.saga': saga.name,
      'sagabox.saga_id': id,
    });
    try {
      await this.prepareWrite(id, tx);
      try {
        runtime.outbox.assertBacklogBelowLimit();
      } catch (error) {
        // A repeat adds nothing to the backlog, and its caller must learn that the saga exists.
        if (!(await runtime.store.findSignalTarget(id, undefined, transaction?.client))) throw error;
      }
      const trace = getTraceContext(span);
      if (trace.traceparent) start.trace = trace;
      const decision = await this.#submitStart(start, transaction);
      return { id, created: decision?.record.runId === start.runId };
    } finally {
      span.end();
    }
  }

  async signal(
    id: string,
    signal: unknown,
    { tx, ...options }: SignalOptions & TransactionOption = {},
  ): Promise<{ duplicate: boolean }> {
    checkSignalOptions(options);
    await this.prepareWrite(id, tx);
    return { duplicate: !(await this.signalSender.send(id, signal, options, toSenderTransaction(tx))) };
  }

  async signalByKey<T extends Saga>(
    saga: T,
    businessKey: BusinessKey,
    signal: SignalOf<T>,
    { key, by, ttlMs, tx }: SignalByKeyOptions = {},
  ): Promise<SignalByKeyResult> {
    const address = toKeyAddress(this.getDefinition(saga), businessKey);
    const input = toSignalInput(saga, signal, { key, by });
    await this.prepareWrite(address.value, tx);
    return this.keySender.send(address, input, toSenderTransaction(tx), ttlMs);
  }

  async cancel(id: string, { reason, tx }: CancelOptions = {}): Promise<void> {
    await this.prepareWrite(id, tx);
    await this.signalSender.cancel(id, reason, toSenderTransaction(tx));
  }

  async waitFor<T extends Saga>(
    id: string,
    { tag, orCompensating = false, timeoutMs = DEFAULT_WAIT_TIMEOUT_MS, signal }: WaitOptions = {},
  ): Promise<WaitResult<T>> {
    const { waiters, engine, catalog, service } = this.#runtime;
    if (!(timeoutMs >= 0)) {
      const message = `\`timeoutMs\` must be a number of milliseconds, at least 0, but is ${timeoutMs}.`;
      throw new SagaboxError('invalid_options', message);
    }
    if (signal !== undefined && !(signal instanceof AbortSignal)) {
      throw new SagaboxError('invalid_options', 'The `signal` of waitFor must be an AbortSignal.');
    }
    if (tag !== undefined && !catalog.all.some((saga) => listTags(saga).includes(tag))) {
      throw new SagaboxError('invalid_options', `No state of any saga in \`sagas\` has the tag "${tag}".`);
    }
    await this.prepareRead(id);
    // Only a running process receives replies, and so learns of the saga's progress without a poll.
    const isLikelyLive = tag === undefined && service.running && engine.isCached(id);
    const record = await waiters.wait(id, { tag, orCompensating, timeoutMs, signal, isLikelyLive });
    const view = await readSagaView(this.#runtime, record);
    // The engine's cache may hold the record of a saga with any other status, so the caller gets a copy.
    const isUncached = view.status === 'completed' || view.status === 'compensated';
    const result = (isUncached ? view : structuredClone(view)) as WaitResult<T>;
    if (tag !== undefined) result.reachedTag = hasPassedTag(catalog.get(record.saga, record.version), record, tag);
    return result;
  }

  async getSaga<T extends Saga>(id: string): Promise<TypedSagaView<T> | undefined> {
    await this.prepareRead(id);
    const stored = await this.#runtime.store.find(id);
    return stored && ((await readSagaView(this.#runtime, stored.record)) as TypedSagaView<T>);
  }

  async getHistory(id: string): Promise<HistoryView[]> {
    const { store } = this.#runtime;
    await this.prepareRead(id);
    // The history is read first, so that the record has every step that it names.
    const rows = await store.readHistory(id);
    const record = (await store.findWithRetiredSteps(id))?.record;
    if (!record) throw createUnknownSagaError(id);
    return rows.flatMap(({ at, entries }) => entries.map((entry) => toHistoryView(record, entry, at.getTime())));
  }

  /** Returns this process's definition with the name and version of `saga`, or throws `version_not_deployed`. */
  getDefinition(saga: Saga): Saga {
    const definition = this.#runtime.catalog.get(saga?.name, saga?.version);
    if (definition) return definition;
    const message = `Saga "${saga?.name}" version ${saga?.version} is not in this orchestrator's \`sagas\`.`;
    throw new SagaboxError('version_not_deployed', message);
  }

  async prepareRead(id: string): Promise<void> {
    checkId(id, "A saga's id");
    await this.#runtime.prepareReads();
  }

  async prepareWrite(id: string, tx?: CallerTransaction): Promise<void> {
    const runtime = this.#runtime;
    checkId(id, "A saga's id");
    await (tx ? runtime.prepareWritesInTransaction() : runtime.prepareWrites());
    const client = tx && getTransactionClient(tx);
    // A process that is not started has no heartbeat to detect that another process has replaced a machine.
    if (!runtime.service.running) await verifyVersions(runtime.service.db, runtime.catalog.all, client);
  }

  #submitStart(input: StartInput, transaction: SenderTransaction | undefined): Promise<Decision | undefined> {
    const runtime = this.#runtime;
    const { id } = input;
    if (!transaction) return runtime.engine.submit({ id, input });
    if (!input.signal) return startInTransaction(runtime, transaction.client, { id, input });
    return runInCallOrder(transaction, () =>
      submitInTransaction(runtime, transaction.client, { id, input, isBinding: true }),
    );
  }
}

function toSenderTransaction(tx: CallerTransaction | undefined): SenderTransaction | undefined {
  return tx && { client: getTransactionClient(tx), isBinding: true };
}

function createStartInput(saga: Saga, options: StartOptions, now: number): StartInput {
  const { id, input, metadata, startAt, signal, signalKey } = options;
  checkId(id, "A saga's id");
  if (startAt !== undefined && !(startAt instanceof Date && startAt.getTime() <= MAX_START_AT)) {
    throw new SagaboxError(
      'invalid_options',
      `\`startAt\` must be a valid Date before the year 10000, but is ${startAt}.`,
    );
  }
  return {
    type: 'start',
    id,
    runId: createRunId(now),
    saga: saga.name,
    version: saga.version,
    input: toJsonInput(saga.input, input, `The input of saga "${saga.name}"`),
    inputAnnotations: listAnnotations(input),
    metadata: toMetadata(metadata),
    startAt: startAt?.getTime(),
    signal: signal === undefined ? undefined : toSignalInput(saga, signal, { key: signalKey }),
    trace: undefined,
  };
}

/** The id begins with the time, so that inserts into participants' step indexes are sequential. */
function createRunId(now: number): string {
  const uuid = randomUUID();
  return `${now.toString(36)}${uuid.slice(0, 8)}${uuid.slice(24)}`;
}
