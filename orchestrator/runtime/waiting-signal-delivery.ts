import type { Subscriptions } from '../../shared/messaging/subscriber/subscriptions.ts';
import { isLockTimeout } from '../../shared/postgres/lock-wait-queue.ts';
import { BackgroundLoop } from '../../shared/service/background-loop.ts';
import type { Component } from '../../shared/service/context.ts';
import { hasCode } from '../../shared/util/errors.ts';
import { isOutageError } from '../../shared/util/outage.ts';
import { type DueAddress, listDueAddresses } from '../store/due-addresses.ts';
import {
  claimWaitingSignals,
  deleteWaitingSignals,
  type KeyAddress,
  releaseWaitingSignals,
} from '../store/waiting-signals.ts';
import type { UndeliveredSignal } from './key-sender.ts';
import type { Runtime } from './runtime.ts';
import type { WaitingSignalSender } from './waiting-signal-sender.ts';

const MAX_ADDRESSES_PER_POLL = 500;
const MAX_SIGNALS_PER_TRANSACTION = 20;
const MAX_CONCURRENT_DELIVERIES = 3;
/** A locked saga is left for the next poll, so that it does not delay the signals of other sagas. */
const LOCK_TIMEOUT_MS = 20;
const POLL_INTERVAL_MS = { min: 10, waiting: 250, empty: 1000, withoutKeys: 30_000 };

/** Each batch is one address, or several that have at most `MAX_SIGNALS_PER_TRANSACTION` signals together. */
function splitIntoBatches(addresses: readonly DueAddress[]): DueAddress[][] {
  const batches: DueAddress[][] = [];
  let signalCount = Infinity;
  for (const address of addresses) {
    signalCount += address.signalCount;
    if (signalCount > MAX_SIGNALS_PER_TRANSACTION) {
      batches.push([]);
      signalCount = address.signalCount;
    }
    batches.at(-1)?.push(address);
  }
  return batches;
}

/** Delivers waiting signals once their saga has the key. One that expires or is refused becomes a dead letter. */
export class WaitingSignalDelivery implements Component {
  readonly #runtime: Runtime;
  readonly #sender: WaitingSignalSender;
  readonly #sagaNames: string[];
  readonly #loop: BackgroundLoop;
  #hasWaiting = false;

  constructor(runtime: Runtime, sender: WaitingSignalSender, subscriptions: Subscriptions) {
    const { service, catalog } = runtime;
    this.#runtime = runtime;
    this.#sender = sender;
    this.#sagaNames = [...new Set(catalog.all.flatMap(({ name, keys }) => (keys ? name : [])))];
    this.#loop = new BackgroundLoop('The delivery of waiting signals', service, () => this.#deliverDueSignals());
    subscriptions.addInternal(
      sender.topic,
      ({ data }, { client }) => sender.replay(data as UndeliveredSignal, client),
      { onDeadLetter: 'continue' },
    );
    sender.onDeadLetter = () => subscriptions.inbox.wake();
    runtime.events.on('signalStored', () => this.#loop.wake(POLL_INTERVAL_MS.min));
    runtime.events.on('commit', ({ businessKeys }) => {
      if (businessKeys && this.#hasWaiting) this.#loop.wake(POLL_INTERVAL_MS.min);
    });
    runtime.events.on('externalCommit', () => {
      if (this.#hasWaiting) this.#loop.wake(POLL_INTERVAL_MS.min);
    });
  }

  start(): void {
    this.#loop.start();
  }

  stop(): Promise<void> {
    return this.#loop.stop();
  }

  getReadinessError(): string | undefined {
    return this.#loop.getReadinessError();
  }

  async #deliverDueSignals(): Promise<number> {
    const due = await listDueAddresses(this.#runtime.service.db, this.#sagaNames, MAX_ADDRESSES_PER_POLL);
    this.#hasWaiting = due.hasWaiting;
    const batches = splitIntoBatches(due.addresses.filter(({ isSuspect }) => !isSuspect)).values();
    let hasProgressed = false;
    const deliverAddresses = async (): Promise<void> => {
      for (const batch of batches) if (await this.#deliverToAddresses(batch)) hasProgressed = true;
    };
    for (const result of await Promise.allSettled(Array.from({ length: MAX_CONCURRENT_DELIVERIES }, deliverAddresses)))
      if (result.status === 'rejected') throw result.reason;
    // Suspects are delivered alone, so that another crash counts against no other signal.
    if (await this.#deliverSeparately(due.addresses.filter(({ isSuspect }) => isSuspect))) hasProgressed = true;
    if (hasProgressed) return 0;
    if (due.hasMore) return POLL_INTERVAL_MS.min;
    if (due.hasWaiting) return POLL_INTERVAL_MS.waiting;
    return this.#sagaNames.length > 0 ? POLL_INTERVAL_MS.empty : POLL_INTERVAL_MS.withoutKeys;
  }

  /** Returns whether any signal was removed. A signal stays visible until its delivery commits, so none overtakes it. */
  async #deliverToAddresses(dueAddresses: DueAddress[]): Promise<boolean> {
    const { service, store } = this.#runtime;
    const { db } = service;
    const addresses = dueAddresses.map(({ saga, name, value }) => ({ saga, name, value }));
    const matches = await Promise.all(addresses.map((address) => store.matchKey({ ...address, signalKey: undefined })));
    const limit = dueAddresses[0]?.isSuspect ? 1 : MAX_SIGNALS_PER_TRANSACTION;
    const claims = addresses.map((address, i) => ({
      ...address,
      limit,
      includesUnexpired: matches[i]?.latest !== null,
    }));
    const signals = (await claimWaitingSignals(db, claims)).flatMap((claimed, i) =>
      claimed.map((signal) => ({ ...signal, address: addresses[i] as KeyAddress, sagaId: matches[i]?.liveIds[0] })),
    );
    if (signals.length === 0) return false;
    const ids = signals.map(({ id }) => id);
    try {
      await db.transaction(async (client) => {
        await client.query(`set local lock_timeout = ${LOCK_TIMEOUT_MS}`);
        const deletedIds = await deleteWaitingSignals(db, ids, client);
        await store.lockSagas(
          signals.flatMap(({ sagaId }) => sagaId ?? []),
          client,
        );
        await this.#sender.deliverSignals(
          signals.filter(({ id }) => deletedIds.has(id)),
          client,
        );
      });
      return true;
    } catch (error) {
      await releaseWaitingSignals(db, ids);
      const isLocked = isLockTimeout(error);
      if (dueAddresses.length > 1 && (isLocked || !isOutageError(error))) return this.#deliverSeparately(dueAddresses);
      if (isLocked || hasCode(error, 'version_not_deployed')) return false;
      throw error;
    }
  }

  async #deliverSeparately(addresses: DueAddress[]): Promise<boolean> {
    let hasProgressed = false;
    for (const address of addresses) if (await this.#deliverToAddresses([address])) hasProgressed = true;
    return hasProgressed;
  }
}
