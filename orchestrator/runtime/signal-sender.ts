import type pg from 'pg';
import { afterTransaction } from '../../shared/postgres/caller-transaction.ts';
import { hasCode, SagaboxError } from '../../shared/util/errors.ts';
import { checkId } from '../../shared/util/identifiers.ts';
import { toJson } from '../../shared/util/json.ts';
import { filterAnnotations, toStoredSignal } from '../core/contracts/contract-values.ts';
import type { Decision } from '../core/draft.ts';
import { parseSignal } from '../core/event-queue.ts';
import type { Input, SignalInput } from '../core/input.ts';
import type { SagaEvent } from '../core/record.ts';
import { createEndedError } from '../core/signals/signals.ts';
import { type Annotation, listAnnotations } from '../core/xstate/value-annotations.ts';
import type { Saga } from '../definition/saga.ts';
import type { SignalTarget } from '../store/mailbox.ts';
import { LIVE_STATUSES } from '../store/schema.ts';
import { submitAllInTransaction, submitInTransaction } from './caller-writes.ts';
import { createTooManySignalsError, createUnknownSagaError, MAX_QUEUED_SIGNALS } from './errors.ts';
import { mayHaveChildren, submitToFamily } from './family.ts';
import type { Runtime } from './runtime.ts';
import { type JobOutcome, RejectedInput } from './saga-transaction.ts';

const MAX_REASON_CHARS = 2000;

export interface SignalOptions {
  /** A repeat with the key of an accepted signal is not delivered again. */
  key?: string | undefined;
  /** The sender's name, which is recorded in the history. */
  by?: string | undefined;
  /** The signal throws `stale_revision` if the saga's revision differs from this one. */
  revision?: number | undefined;
}

export interface AddressedSignal {
  id: string;
  signal: unknown;
  options: SignalOptions;
}

/** The open transaction of the sender of a signal or cancellation. */
export interface SenderTransaction {
  client: pg.ClientBase;
  /** The application commits its own writes in this transaction, so the input must take effect or throw. */
  isBinding: boolean;
  /** Set by `runInCallOrder`. */
  isOrdered?: boolean;
  /** The signal has waited for its saga, so the other waiting signals follow it. */
  isWaitingSignal?: boolean;
}

/** The latest call on each client. */
const latestCalls = new WeakMap<pg.ClientBase, Promise<unknown>>();

/**
 * Applies the concurrent calls of one transaction in call order. `call` must pass on the transaction that it is given,
 * with which a nested call runs at once.
 */
export function runInCallOrder<T>(
  transaction: SenderTransaction | undefined,
  call: (transaction: SenderTransaction | undefined) => Promise<T>,
): Promise<T> {
  if (!transaction || transaction.isOrdered) return call(transaction);
  const { client } = transaction;
  const result = (latestCalls.get(client) ?? Promise.resolve()).then(() => call({ ...transaction, isOrdered: true }));
  latestCalls.set(client, Promise.allSettled([result]));
  return result;
}

export function checkSignalOptions({ key, by }: SignalOptions): void {
  if (key !== undefined) checkId(key, "A signal's key");
  if (by !== undefined) checkId(by, "A signal's sender");
}

/** Validates `signal` with `saga`, and returns it in its stored form. */
export function toSignalInput(saga: Saga, signal: unknown, options: SignalOptions): SignalInput {
  checkSignalOptions(options);
  return parseSignalCopy(saga, copySignal(signal), options, true);
}

export function toCancelInput(reason: string | undefined): Input & { type: 'cancel' } {
  return { type: 'cancel', reason: reason?.slice(0, MAX_REASON_CHARS) };
}

type DeliverWaitingSignals = (id: string, client: pg.ClientBase | undefined) => Promise<void>;

/** Decides a signal or cancellation before the sender's call returns, so that the sender learns of a refusal. */
export class SignalSender {
  readonly #runtime: Runtime;
  readonly #deliverWaitingSignals: DeliverWaitingSignals;

  constructor(runtime: Runtime, deliverWaitingSignals: DeliverWaitingSignals) {
    this.#runtime = runtime;
    this.#deliverWaitingSignals = deliverWaitingSignals;
  }

  /** Returns false for the key of a signal that was accepted before, even if the saga has ended since. */
  async send(
    id: string,
    signal: unknown,
    options: SignalOptions,
    transaction: SenderTransaction | undefined,
  ): Promise<boolean> {
    const { store, wakeLoops } = this.#runtime;
    const client = transaction?.client;
    const signalCopy = copySignal(signal);
    const target = await store.findSignalTarget(id, options.key, client);
    if (!target) throw createUnknownSagaError(id);
    if (target.is_key_used) return false;
    const input = this.#parseForTarget(id, target, signalCopy, options);
    const submit = async (): Promise<Decision | undefined> => {
      // The signals that waited for one of the saga's keys were sent earlier.
      if (target.has_waiting_signals && !transaction?.isWaitingSignal) await this.#deliverWaitingSignals(id, client);
      return this.#submitInput(id, input, transaction);
    };
    try {
      return (await this.#runLocked(id, transaction, submit)) !== undefined;
    } catch (error) {
      const mustDecideNow = transaction?.isBinding || options.revision !== undefined;
      if (!hasCode(error, 'version_not_deployed') || mustDecideNow) throw error;
    }
    // A replica that has the version applies the signal from the mailbox, and records any refusal in the history.
    if (target.queued_count >= MAX_QUEUED_SIGNALS) throw createTooManySignalsError(id);
    if (!(await store.enqueue(id, input, client))) return false;
    if (client) afterTransaction(client, wakeLoops);
    return true;
  }

  /**
   * Sends one signal to each of several sagas, with the statements that `send` needs for one. Returns the outcomes by id.
   * A signal that could not be decided has none, and is left to `send`, which reports the cause or uses the mailbox.
   */
  async sendAll(signals: readonly AddressedSignal[], client: pg.ClientBase): Promise<Map<string, JobOutcome>> {
    const addresses = signals.map(({ id, options }) => ({ id, key: options.key }));
    const targets = await this.#runtime.store.findSignalTargets(addresses, client);
    const jobs = signals.flatMap(({ id, signal, options }, index) => {
      const target = targets[index];
      try {
        return target ? { id, input: this.#parseForTarget(id, target, copySignal(signal), options) } : [];
      } catch {
        return [];
      }
    });
    const outcomes = await submitAllInTransaction(this.#runtime, client, jobs);
    for (const [id, outcome] of outcomes) {
      if (outcome instanceof RejectedInput && hasCode(outcome.error, 'version_not_deployed')) outcomes.delete(id);
    }
    return outcomes;
  }

  async cancel(id: string, reason: string | undefined, transaction: SenderTransaction | undefined): Promise<void> {
    const { store, catalog } = this.#runtime;
    const input = toCancelInput(reason);
    const client = transaction?.client;
    await this.#runLocked(id, transaction, async () => {
      const record = (await store.find(id, client))?.record;
      if (!record) throw createUnknownSagaError(id);
      if (mayHaveChildren(catalog, record)) await submitToFamily(this.#runtime, id, input, { client });
      else await this.#submitInput(id, input, transaction);
    });
  }

  #parseForTarget(id: string, target: SignalTarget, signalCopy: SignalCopy, options: SignalOptions): SignalInput {
    const { catalog } = this.#runtime;
    if (!LIVE_STATUSES.includes(target.status)) throw createEndedError(id, target.status);
    // If this replica lacks the saga's version, the latest one validates the signal. The saga's own validates it later.
    const saga = catalog.get(target.saga, target.version) ?? catalog.getLatest(target.saga);
    if (!saga) throw new SagaboxError('version_not_deployed', `This process does not have the saga "${target.saga}".`);
    return parseSignalCopy(saga, signalCopy, options, saga.version === target.version);
  }

  #submitInput(id: string, input: Input, transaction: SenderTransaction | undefined): Promise<Decision | undefined> {
    if (!transaction) return this.#runtime.engine.submit({ id, input });
    return submitInTransaction(this.#runtime, transaction.client, { id, input, isBinding: transaction.isBinding });
  }

  #runLocked<T>(id: string, transaction: SenderTransaction | undefined, submit: () => Promise<T>): Promise<T> {
    return runInCallOrder(transaction, async () => {
      // A trigger runs on a connection of the service's pool, so it fails and is retried rather than wait for long.
      if (transaction && !transaction.isBinding) await this.#runtime.store.lockSagaOrTimeOut(id, transaction.client);
      return submit();
    });
  }
}

/** A signal as it was at the time of the call. The caller may change the original while the call is pending. */
interface SignalCopy {
  value: unknown;
  annotations: Annotation[] | undefined;
}

function copySignal(signal: unknown): SignalCopy {
  checkId((signal as SagaEvent | undefined)?.type, "A signal's type");
  const annotations = listAnnotations(signal);
  try {
    return { value: toJson(signal, 'The signal'), annotations };
  } catch {
    // A value that is not JSON is refused later, unless the signal's schema strips it.
    return { value: signal, annotations };
  }
}

/** Unless `isOwnVersion`, no field is stripped, because the version of the receiving saga may read it. */
function parseSignalCopy(
  saga: Saga,
  copy: SignalCopy,
  { key, by, revision }: SignalOptions,
  isOwnVersion: boolean,
): SignalInput {
  const event = isOwnVersion ? toStoredSignal(saga, copy.value) : (toJson(copy.value, 'The signal') as SagaEvent);
  const annotations = filterAnnotations(copy.annotations, event);
  parseSignal(saga, event, annotations);
  const validatedVersion = isOwnVersion ? saga.version : undefined;
  return { type: 'signal', event, annotations, validatedVersion, key, by, revision };
}
