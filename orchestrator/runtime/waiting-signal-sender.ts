import type pg from 'pg';
import { buildStageSql, encodeStagedMessages } from '../../shared/messaging/inbox/staged-messages.ts';
import { ObsoleteEventRejection } from '../../shared/messaging/subscriber/obsolete-event.ts';
import { getEventConsumer } from '../../shared/messaging/subscriber/subscriptions.ts';
import { afterTransaction } from '../../shared/postgres/caller-transaction.ts';
import { LockWaitQueue } from '../../shared/postgres/lock-wait-queue.ts';
import { createJsonMessage, type Message } from '../../shared/protocol/message.ts';
import { hasCode, SagaboxError } from '../../shared/util/errors.ts';
import { formatTimestamp } from '../../shared/util/format-timestamp.ts';
import { type KeyAddress, takeWaitingSignals, type WaitingSignal } from '../store/waiting-signals.ts';
import type { KeySender, UndeliveredSignal } from './key-sender.ts';
import type { Runtime } from './runtime.ts';
import { RejectedInput } from './saga-transaction.ts';
import { isRefusal } from './triggers.ts';

const MAX_CRASH_COUNT = 3;

/** The message key of the dead letter of a waiting signal, by which an erasure finds it. */
export function formatMessageKey({ name, value }: Pick<KeyAddress, 'name' | 'value'>): string {
  return `${name}=${value}`;
}

/** Returns the reason of a signal's dead letter. Throws `error` if a later delivery may succeed. */
function formatRefusal(error: unknown): string {
  if (hasCode(error, 'unknown_saga')) return `signal_expired: \`ttlMs\` has passed. ${error.message}`;
  const isFinal = error instanceof SagaboxError && (isRefusal(error) || error.code === 'too_many_signals');
  if (isFinal) return `${error.code}: ${error.message}`;
  throw error;
}

/** Passes waiting signals to their sagas, or stores them as dead letters. It also works in a process that is not started. */
export class WaitingSignalSender {
  /** The topic of the dead letters. */
  readonly topic: string;
  /** Called when the transaction that stored a dead letter has ended. */
  onDeadLetter: () => void = () => {};
  readonly #runtime: Runtime;
  readonly #sender: KeySender;
  readonly #lockWaits: LockWaitQueue;

  constructor(runtime: Runtime, sender: KeySender) {
    this.topic = `sagabox.${runtime.service.name}.signals`;
    this.#runtime = runtime;
    this.#sender = sender;
    this.#lockWaits = new LockWaitQueue(runtime.service.db);
  }

  /** Delivers every signal that waits for a business key of the saga `id`. Without `client`, it commits them. */
  deliverToSaga(id: string, client: pg.ClientBase | undefined): Promise<void> {
    const { store, service } = this.#runtime;
    const deliver = async (client: pg.ClientBase): Promise<void> => {
      // `WaitingSignalDelivery` locks in the opposite order, and yields after its short lock timeout.
      await store.lockSagas([id], client);
      await this.deliverSignals(await takeWaitingSignals(service.db, id, client), client);
    };
    return client ? deliver(client) : this.#lockWaits.run(id, deliver);
  }

  async deliverSignals(signals: (WaitingSignal & UndeliveredSignal)[], client: pg.ClientBase): Promise<void> {
    const hasSuspect = signals.some(({ crashCount }) => crashCount > 0);
    const outcomes = hasSuspect ? undefined : await this.#sender.deliverFirstSignals(signals, client);
    for (const signal of signals) {
      const { address, input, crashCount } = signal;
      const outcome = outcomes?.get(signal);
      let refusal: string | undefined;
      if (crashCount >= MAX_CRASH_COUNT)
        refusal = `The process crashed ${crashCount} times while delivering this signal.`;
      else if (outcome instanceof RejectedInput) refusal = formatRefusal(outcome.error);
      else if (!outcomes?.has(signal)) refusal = await this.#deliverSignal(signal, client);
      if (refusal) await this.#storeDeadLetter({ address, input }, refusal, client);
    }
  }

  /** Returns the reason if the signal is refused. */
  async #deliverSignal({ address, input }: UndeliveredSignal, client: pg.ClientBase): Promise<string | undefined> {
    const transaction = { client, isBinding: false, isOrdered: true, isWaitingSignal: true };
    try {
      await this.#sender.deliver(address, await this.#sender.match(address, input, transaction), input, transaction);
      return undefined;
    } catch (error) {
      return formatRefusal(error);
    }
  }

  async #storeDeadLetter(signal: UndeliveredSignal, deadLetterReason: string, client: pg.ClientBase): Promise<void> {
    const { db, name } = this.#runtime.service;
    const staged = [{ consumer: getEventConsumer(name), message: this.#createMessage(signal), deadLetterReason }];
    await db.query(buildStageSql(db.schema, '$1::json'), [encodeStagedMessages(staged)], { client });
    afterTransaction(client, () => this.onDeadLetter());
  }

  #createMessage(signal: UndeliveredSignal): Message {
    const { name: source, clock } = this.#runtime.service;
    const time = formatTimestamp(clock.now());
    const type = `sagabox.${signal.input.type}`;
    return createJsonMessage({ topic: this.topic, key: formatMessageKey(signal.address), type, source, time }, signal);
  }

  async replay(signal: UndeliveredSignal, client: pg.ClientBase): Promise<void> {
    const refusal = await this.#deliverSignal(signal, client);
    if (refusal) throw new ObsoleteEventRejection(refusal);
  }
}
