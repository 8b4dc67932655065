import type pg from 'pg';
import { z } from 'zod';
import { afterTransaction } from '../../shared/postgres/caller-transaction.ts';
import { SagaboxError } from '../../shared/util/errors.ts';
import { checkId, checkName } from '../../shared/util/identifiers.ts';
import { parseWithSchema } from '../../shared/util/validation.ts';
import { createEndedError } from '../core/signals/signals.ts';
import { restoreValue } from '../core/xstate/value-annotations.ts';
import type { Saga } from '../definition/saga.ts';
import {
  insertWaitingSignal,
  type KeyAddress,
  type KeyedInput,
  type KeyMatch,
  type KeyQuery,
} from '../store/waiting-signals.ts';
import { MAX_QUEUED_SIGNALS } from './errors.ts';
import type { Runtime } from './runtime.ts';
import type { JobOutcome } from './saga-transaction.ts';
import { type AddressedSignal, runInCallOrder, type SenderTransaction, type SignalSender } from './signal-sender.ts';

const DEFAULT_TTL_MS = 3_600_000;
const ttlSchema = z
  .number()
  .min(0)
  .max(36_500 * 86_400_000);

/** One business key and its value, such as `{ paymentId: 'p-1' }`. */
export type BusinessKey = Readonly<Record<string, string | number>>;

export interface SignalByKeyResult {
  /** A signal with the same `key` was accepted before, or is waiting. */
  duplicate: boolean;
  /** The saga that received the signal, or `undefined` while the signal waits for one. */
  sagaId: string | undefined;
}

/** A signal or cancellation that has not reached its saga. It is also the payload of its dead letter. */
export interface UndeliveredSignal {
  address: KeyAddress;
  input: KeyedInput;
}

const toKeyQuery = (address: KeyAddress, input: KeyedInput): KeyQuery => ({
  ...address,
  signalKey: input.type === 'signal' ? input.key : undefined,
});

export function parseBusinessKey(key: BusinessKey): { name: string; value: string } {
  const entries = typeof key === 'object' && key !== null ? Object.entries(key) : [];
  if (entries.length !== 1) {
    const message = `A business key must be an object with one field, such as { paymentId: 'p-1' }, but has ${entries.length}.`;
    throw new SagaboxError('invalid_id', message);
  }
  const [name, value] = entries[0] as [string, unknown];
  return {
    name: checkName(name, "A business key's name"),
    value: checkId(Number.isFinite(value) ? String(value) : value, `Business key "${name}"`),
  };
}

export function toKeyAddress(saga: Saga, key: BusinessKey): KeyAddress {
  if (!saga.keys) {
    throw new SagaboxError(
      'invalid_options',
      `Saga "${saga.name}" defines no \`keys\`, so it can be addressed only by id.`,
    );
  }
  return { saga: saga.name, ...parseBusinessKey(key) };
}

/** Delivers a signal or cancellation to the live saga that has a business key, or stores it until there is one. */
export class KeySender {
  readonly #runtime: Runtime;
  readonly #signals: SignalSender;

  constructor(runtime: Runtime, signals: SignalSender) {
    this.#runtime = runtime;
    this.#signals = signals;
  }

  send(
    address: KeyAddress,
    input: KeyedInput,
    transaction: SenderTransaction | undefined,
    ttlMs: number = DEFAULT_TTL_MS,
  ): Promise<SignalByKeyResult> {
    parseWithSchema(ttlSchema, ttlMs, '`ttlMs`', 'invalid_options');
    const { service, wakeSignalDelivery } = this.#runtime;
    const client = transaction?.client;
    return runInCallOrder(transaction, async (orderedTransaction) => {
      const match = await this.match(address, input, transaction);
      if (match.isWaitingDuplicate) return { duplicate: true, sagaId: undefined };
      // While earlier signals wait, this one waits behind them, even if the saga has the key by now.
      const mayDeliver = match.latest && (match.waitingCount === 0 || match.duplicateSagaId !== null);
      if (mayDeliver) return this.deliver(address, match, input, orderedTransaction);
      if (match.waitingCount >= MAX_QUEUED_SIGNALS) {
        const message = `The limit of ${MAX_QUEUED_SIGNALS} waiting signals is reached for one value of key "${address.name}" of saga "${address.saga}".`;
        throw new SagaboxError('too_many_signals', message);
      }
      const isInserted = await insertWaitingSignal(service.db, address, input, ttlMs, client);
      if (client) afterTransaction(client, wakeSignalDelivery);
      else wakeSignalDelivery();
      return { duplicate: !isInserted, sagaId: undefined };
    });
  }

  match(address: KeyAddress, input: KeyedInput, transaction: SenderTransaction | undefined): Promise<KeyMatch> {
    return this.#runtime.store.matchKey(toKeyQuery(address, input), transaction?.client);
  }

  /**
   * Delivers the first of `signals` for each saga in shared statements, and returns their outcomes. The others are left
   * to `deliver`: cancellations, those without one live saga, and later ones, whose match can depend on the first.
   */
  async deliverFirstSignals(
    signals: readonly UndeliveredSignal[],
    client: pg.ClientBase,
  ): Promise<Map<UndeliveredSignal, JobOutcome>> {
    const queries = signals.map(({ address, input }) => toKeyQuery(address, input));
    const matches = await this.#runtime.store.matchKeys(queries, client);
    const seenIds = new Set<string>();
    const firstSignals = new Map<UndeliveredSignal, AddressedSignal>();
    for (const [index, signal] of signals.entries()) {
      const { liveIds, duplicateSagaId } = matches[index] as KeyMatch;
      const { input } = signal;
      const id = liveIds.length === 1 ? liveIds[0] : undefined;
      if (id !== undefined && !seenIds.has(id) && duplicateSagaId === null && input.type === 'signal') {
        firstSignals.set(signal, { id, signal: restoreValue(input.event, input.annotations), options: input });
      }
      for (const liveId of liveIds) seenIds.add(liveId);
    }
    if (firstSignals.size === 0) return new Map();
    const outcomes = await this.#signals.sendAll([...firstSignals.values()], client);
    return new Map(
      [...firstSignals].flatMap(([signal, { id }]) => (outcomes.has(id) ? [[signal, outcomes.get(id)]] : [])),
    );
  }

  /** Throws unless `match` has exactly one live saga, or shows that `input` is a duplicate. */
  async deliver(
    { saga, name }: KeyAddress,
    { liveIds, latest, duplicateSagaId }: KeyMatch,
    input: KeyedInput,
    transaction: SenderTransaction | undefined,
  ): Promise<SignalByKeyResult> {
    if (duplicateSagaId !== null) return { duplicate: true, sagaId: duplicateSagaId };
    // The messages omit the key's value, because they are logged.
    if (!latest) throw new SagaboxError('unknown_saga', `No saga "${saga}" has this value of key "${name}".`);
    if (liveIds.length > 1) {
      const message = `Several live sagas, such as "${liveIds.join('" and "')}", have this value of key "${name}". Address one by its id.`;
      throw new SagaboxError('ambiguous_key', message);
    }
    const [liveId] = liveIds;
    if (input.type === 'cancel') {
      await this.#signals.cancel(liveId ?? latest.id, input.reason, transaction);
      return { duplicate: false, sagaId: liveId ?? latest.id };
    }
    if (liveId === undefined) throw createEndedError(latest.id, latest.status);
    const isAccepted = await this.#signals.send(
      liveId,
      restoreValue(input.event, input.annotations),
      input,
      transaction,
    );
    return { duplicate: !isAccepted, sagaId: liveId };
  }
}
