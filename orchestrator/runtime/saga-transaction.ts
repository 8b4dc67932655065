import type { Encoder } from '../../shared/messaging/payload-format.ts';
import { createJsonMessage, createMessage, encodeJsonBody, type Message } from '../../shared/protocol/message.ts';
import { getCommandTopic, getReplyTopic, REQUEST_TYPE } from '../../shared/protocol/requests-and-replies.ts';
import { hasCode } from '../../shared/util/errors.ts';
import { formatTimestamp } from '../../shared/util/format-timestamp.ts';
import { decide } from '../core/decide.ts';
import type { Decision } from '../core/draft.ts';
import type { Input, SignalInput } from '../core/input.ts';
import type { SagaRecord } from '../core/record.ts';
import { findBindingError } from '../core/signals/signal-binding.ts';
import { getPayloadBytes } from '../core/steps/size-limits.ts';
import type { Catalog } from '../definition/catalog.ts';
import type { Saga } from '../definition/saga.ts';
import type { LoadedSaga } from '../store/load.ts';
import { SagaChange, type StoredSaga } from '../store/saga-change.ts';
import { findSignal } from '../store/saga-store.ts';
import { createTooManySignalsError, createUnknownSagaError, MAX_QUEUED_SIGNALS } from './errors.ts';

/** A saga gets this much of one batch. Its further jobs wait for the next. */
const SLICE = { maxMs: 20, maxOutputBytes: 1024 * 1024 };

/** One input for one saga. */
export interface SagaJob {
  id: string;
  /** If omitted, only the saga's mailbox is applied. */
  input?: Input | undefined;
  /** The id of the message that carried the input. */
  causationId?: string | undefined;
  /** The decision is returned, and not stored. */
  dryRun?: boolean | undefined;
  /** The sender commits its own writes with this input. See `findBindingError`. */
  isBinding?: boolean | undefined;
  /** An earlier attempt at this job may have crashed its process. See crash-isolation.ts. */
  isSuspect?: boolean | undefined;
  /** The timeline generation of the message that carried the input. If it has passed, the job is rejected. */
  generation?: number | undefined;
}

export interface TransactionOptions {
  /** Applies only the first jobs if they exceed `SLICE`, and none if the mailbox has more messages. */
  isSliced?: boolean;
  /** Parks the saga before anything else is applied, because it has crashed the process this many times. */
  crashCount?: number | undefined;
}

/** The outcome of a job whose input was refused. */
export class RejectedInput {
  readonly error: unknown;

  constructor(error: unknown) {
    this.error = error;
  }
}

/** `undefined` for a job with no input, and for a signal whose key was used before. */
export type JobOutcome = Decision | RejectedInput | undefined;

export interface DecisionContext {
  catalog: Catalog;
  /** The `source` of outgoing messages. */
  serviceName: string;
  /** The encoder of each saga's emitted events, or `undefined` for JSON. */
  encoders: ReadonlyMap<Saga | undefined, Encoder | undefined>;
}

/** Applies one saga's mailbox and then its jobs in memory, and collects the result in `change`. It does no I/O. */
export class SagaTransaction {
  /** One for each job that was applied, in order. */
  readonly outcomes: JobOutcome[] = [];
  /** Mailbox messages whose saga no longer exists. */
  readonly orphanedMailboxIds: number[] = [];
  /** What has to be written, if anything. */
  change: SagaChange | undefined;
  readonly #context: DecisionContext;
  readonly #stored: StoredSaga | undefined;
  readonly #now: number;
  #usedSignalKeys: Set<string> | undefined;

  constructor(
    context: DecisionContext,
    loaded: LoadedSaga,
    jobs: readonly SagaJob[],
    now: number,
    { isSliced, crashCount }: TransactionOptions = {},
  ) {
    this.#context = context;
    this.#stored = loaded.stored;
    this.#usedSignalKeys = loaded.usedSignalKeys;
    // A saga's time is monotonic, even if the replica that last wrote it had a later estimate of the clock.
    this.#now = Math.max(now, loaded.stored?.updatedAt ?? 0);
    if (crashCount !== undefined && loaded.stored)
      this.#applyJob({ id: loaded.stored.record.id, input: { type: 'crashed', crashCount } });
    const isMailboxApplied = this.#applyMailbox(loaded.mailbox, crashCount);
    if (isSliced && isMailboxApplied && loaded.isMailboxTruncated && this.change) return;
    const deadline = isSliced && jobs.length > 1 ? performance.now() + SLICE.maxMs : undefined;
    let outputBytes = 0;
    for (const job of jobs) {
      this.outcomes.push(this.#applyJob(job));
      if (deadline === undefined) continue;
      const reply = job.input?.type === 'reply' ? job.input.reply : undefined;
      if (reply?.outcome === 'succeeded') outputBytes += getPayloadBytes(reply.output);
      if (outputBytes > SLICE.maxOutputBytes || performance.now() > deadline) break;
    }
  }

  appendDecision(decision: Decision, causationId?: string): SagaChange {
    const messages = this.#buildMessages(decision, causationId);
    if (this.change) this.change.appendDecision(decision, messages);
    else this.change = new SagaChange(this.#stored, this.#now, decision, messages);
    return this.change;
  }

  get #record(): SagaRecord | undefined {
    return this.change?.record ?? this.#stored?.record;
  }

  /** Returns false if some messages need a version that this process lacks. */
  #applyMailbox(mailbox: LoadedSaga['mailbox'], crashCount: number | undefined): boolean {
    for (const message of mailbox) {
      const { id } = message;
      const input = crashCount && message.input.type === 'start' ? { ...message.input, crashCount } : message.input;
      try {
        this.appendDecision(this.#decideInput(input)).consumedMailboxIds.push(id);
      } catch (error) {
        // This message and all later ones stay in the mailbox for a replica that has the version.
        if (hasCode(error, 'version_not_deployed')) return false;
        if (!hasCode(error, 'unknown_saga')) throw error;
        this.orphanedMailboxIds.push(id);
      }
    }
    return true;
  }

  #applyJob({ id, input, causationId, dryRun, isBinding }: SagaJob): JobOutcome {
    if (!input) return undefined;
    try {
      const signal = findSignal(input);
      if (signal || input.type === 'cancel') return this.#applySenderInput(input, signal, isBinding === true);
      const before = this.#record;
      const decision = this.#decideInput(input);
      // A tick is written even if no timer was due: the write clears the claim, and the saga may have become stuck.
      if (input.type === 'tick') this.appendDecision(decision).hasTick = true;
      else if (!dryRun && decision.record !== before) this.appendDecision(decision, causationId);
      return decision;
    } catch (error) {
      return new RejectedInput(hasCode(error, 'unknown_saga') ? createUnknownSagaError(id) : error);
    }
  }

  /** Throws if the signal or cancellation is refused. A refused signal does not use up its key. */
  #applySenderInput(input: Input, signal: SignalInput | undefined, isBinding: boolean): Decision | undefined {
    const key = signal?.key;
    if (key !== undefined && this.#usedSignalKeys?.has(key)) {
      // This throws if the start differs from the first one.
      if (input.type === 'start') this.#decideInput({ ...input, signal: undefined });
      return undefined;
    }
    const decision = this.#decideInput(input);
    const { record } = decision;
    const before = this.#record;
    if (decision.refusal) {
      if (decision.refusal.code === 'signal_not_accepted') this.appendDecision(decision);
      throw decision.refusal;
    }
    const signalCount = record.queue.filter(({ type }) => type === 'signal').length;
    if (signalCount > MAX_QUEUED_SIGNALS && record.queue.length > (before?.queue.length ?? 0)) {
      throw createTooManySignalsError(record.id);
    }
    if (isBinding && signal) {
      const saga = this.#context.catalog.get(record.saga, record.version) as Saga;
      const error = findBindingError(saga, record, signal.event, this.#now);
      if (error) throw error;
    }
    if (record === before) return decision;
    const change = this.appendDecision(decision);
    if (key !== undefined) {
      change.signalKeys.push(key);
      this.#usedSignalKeys ??= new Set();
      this.#usedSignalKeys.add(key);
    }
    return decision;
  }

  #decideInput(input: Input): Decision {
    const record = this.#record;
    const versioned = record ?? (input.type === 'start' ? input : undefined);
    return decide(versioned && this.#context.catalog.get(versioned.saga, versioned.version), record, input, this.#now);
  }

  #buildMessages({ record, requests, events }: Decision, causationId: string | undefined): Message[] {
    if (requests.length + events.length === 0) return [];
    const { catalog, serviceName: source, encoders } = this.#context;
    const key = record.id;
    const time = formatTimestamp(this.#now);
    const messageContext = { correlationId: record.parent?.rootId ?? key, causationId, ...record.trace };
    const replyTo = getReplyTopic(source);
    const messages = requests.map((request) =>
      createJsonMessage(
        { topic: getCommandTopic(request.participant), key, type: REQUEST_TYPE, source, time },
        { ...request, participant: undefined, replyTo },
        messageContext,
      ),
    );
    for (const { topic, event } of events) {
      const { type, ...data } = event;
      const encode = encoders.get(catalog.get(record.saga, record.version)) ?? encodeJsonBody;
      messages.push(
        createMessage({ topic, key, type, source, time }, encode(data, `The emitted ${type}`), {
          ...messageContext,
          metadata: record.metadata,
        }),
      );
    }
    return messages;
  }
}
