import type { Draft } from '../draft.ts';
import { isAwaitingReply, type SagaRecord, type Step } from '../record.ts';
import { memoizeSelector } from '../step-list.ts';
import { getPayloadBytes } from './size-limits.ts';
import { addDelay, sendAndAwaitReply } from './step-transitions.ts';

// Sagas share outboxes and partitions, so the bytes that one fan-out has in flight delay all of them. The send window
// bounds those bytes. An item that does not fit is held until a reply makes room. If no item is answered for
// its `timeoutMs`, the requests are taken to wait for a slow handler instead of a transport, and no longer count. So
// the window cannot deadlock, and does not limit the number of slow calls in flight.

export interface WindowLimits {
  /** Of the unanswered requests of a saga's fan-outs, and of the outputs that they are expected to return. */
  maxBytes: number;
  /** The items of a fan-out that are sent before the size of any of its outputs is known. */
  initialItemCount: number;
}

export const DEFAULT_WINDOW_LIMITS: WindowLimits = { maxBytes: 4 * 1024 * 1024, initialItemCount: 100 };
export const UNLIMITED_WINDOW: WindowLimits = { maxBytes: Infinity, initialItemCount: Infinity };

/** The window's timeout, for each 4 MiB that is unanswered. So a transport that stalls gets less and less. */
const TIMEOUT_STEP_MS = 1000;
/** While no output is known, each expiry multiplies the number of sent items by this. */
const GROWTH_FACTOR = 2;

type Predicate = (step: Step) => boolean;
type Measure = (step: Step) => number;
type Kind = 'run' | 'undo';

/** A request to a child saga is stored in a mailbox, and passes through no outbox or transport. */
const isWindowed = ({ group, childVersion }: Step): boolean => group !== undefined && childVersion === undefined;

function getRequestBytes({ input, output }: Step, kind: Kind): number {
  return getPayloadBytes(input) + (kind === 'undo' ? getPayloadBytes(output) : 0);
}

/** The item that was sent or settled last has the lowest rank. */
function getActivityRank(step: Step): number {
  return isWindowed(step) && step.request ? -Math.max(step.request.since, step.settledAt ?? 0) : Infinity;
}

/** Returns the time at which the window expires, or `undefined` if no item is held. */
export function getWindowExpiryTime({ sendWindow, steps }: SagaRecord): number | undefined {
  if (!sendWindow) return undefined;
  const latestStep = steps.findMin(getActivityRank);
  return Math.max(sendWindow.openedAt, latestStep ? -getActivityRank(latestStep) : 0) + sendWindow.timeoutMs;
}

// `StepList` reuses a selector's results by its identity, so each of these is created once for its key.
const measuresByWindow = new WeakMap<object, { getBytes: Measure; getRunCount: Measure }>();
const subsetsByPredicate = new WeakMap<Predicate, { isExempt: Predicate; hasDeadline: Predicate }>();

function createMeasures(openedAt: number): { getBytes: Measure; getRunCount: Measure } {
  const getCountedKind = (step: Step): Kind | undefined => {
    const { request } = step;
    if (!request || request.since < openedAt || request.deferred) return undefined;
    if (!isWindowed(step) || !isAwaitingReply(step)) return undefined;
    return request.kind === 'run' || request.kind === 'undo' ? request.kind : undefined;
  };
  return {
    getBytes: (step) => {
      const kind = getCountedKind(step);
      return kind ? getRequestBytes(step, kind) : 0;
    },
    getRunCount: (step) => Number(getCountedKind(step) === 'run'),
  };
}

const ALL_UNANSWERED = createMeasures(-Infinity);

function createSubsets(predicate: Predicate): { isExempt: Predicate; hasDeadline: Predicate } {
  return {
    isExempt: (step) => !isWindowed(step) && predicate(step),
    hasDeadline: (step) => step.deadline !== undefined && predicate(step),
  };
}

const hasOutput = (step: Step, invokeId: string): boolean =>
  step.awaited && step.invokeId === invokeId && step.status === 'succeeded';
const selectOutputCount = memoizeSelector((invokeId) => (step) => Number(hasOutput(step, invokeId)));
const selectOutputBytes = memoizeSelector(
  (invokeId) => (step) => (hasOutput(step, invokeId) ? getPayloadBytes(step.output) : 0),
);

/** Sends the requests of one decision, as far as they fit. It sets `record.sendWindow` if it holds any. */
export class SendWindow {
  readonly #draft: Draft;
  readonly #limits: WindowLimits;
  readonly #previous: SagaRecord['sendWindow'];
  #requestBytes = 0;
  #runCount = 0;
  /** The mean size of the outputs of the fan-out `group`. It is undefined before the first one. */
  #estimate: { group: number | undefined; outputBytes: number | undefined } | undefined;

  constructor(draft: Draft, limits: WindowLimits) {
    const { record, steps } = draft;
    this.#draft = draft;
    this.#limits = limits;
    this.#previous = record.sendWindow;
    record.sendWindow = undefined;
    if (!this.#previous) return;
    const { openedAt } = this.#previous;
    const { getBytes, getRunCount } = measuresByWindow.getOrInsertComputed(this.#previous, () =>
      createMeasures(openedAt),
    );
    this.#requestBytes = steps.sum(getBytes);
    this.#runCount = steps.sum(getRunCount);
  }

  /** Sends `kind` for the steps that match `predicate`, in index order. */
  send(predicate: Predicate, kind: Kind): void {
    const isComplete = this.#sendUntilFull((startIndex) => this.#draft.steps.find(predicate, startIndex), kind, 0);
    if (!isComplete) this.#holdItems(predicate, kind);
  }

  /**
   * Sends undos for the steps for which `getGroup` returns `group`, in index order. They need not be adjacent, because
   * a retry appends its replacement for an item.
   */
  undoItems(getGroup: (step: Step) => number | undefined, group: number): void {
    this.#sendUntilFull((startIndex) => this.#draft.steps.findByKey(getGroup, group, startIndex), 'undo', group);
  }

  /** Returns false if a step from `findNext` does not fit. */
  #sendUntilFull(findNext: (startIndex: number) => Step | undefined, kind: Kind, startIndex: number): boolean {
    for (let step = findNext(startIndex); step; step = findNext(step.index + 1)) {
      if (isWindowed(step) && !this.#reserveRoom(step, kind)) {
        this.#draft.record.sendWindow ??= this.#createState(step, kind);
        return false;
      }
      this.#sendStep(step, kind);
    }
    return true;
  }

  #createState(heldStep: Step, kind: Kind): SagaRecord['sendWindow'] {
    const { steps, now } = this.#draft;
    const outputBytes = kind === 'run' ? (this.#estimateOutputBytes(heldStep) ?? 0) : 0;
    const bytes = steps.sum(ALL_UNANSWERED.getBytes) + steps.sum(ALL_UNANSWERED.getRunCount) * outputBytes;
    const timeoutMs = TIMEOUT_STEP_MS * Math.max(1, Math.ceil(bytes / DEFAULT_WINDOW_LIMITS.maxBytes));
    const previous = this.#previous;
    return previous?.timeoutMs === timeoutMs ? previous : { openedAt: previous?.openedAt ?? now, timeoutMs };
  }

  /** Sends the matching steps that the window does not apply to, and suspends the timeouts of the others. */
  #holdItems(predicate: Predicate, kind: Kind): void {
    const draft = this.#draft;
    const { isExempt, hasDeadline } = subsetsByPredicate.getOrInsertComputed(predicate, createSubsets);
    for (const step of draft.steps.filter(isExempt)) this.#sendStep(step, kind);
    for (const step of draft.steps.filter(hasDeadline)) draft.editStep(step).deadline = undefined;
  }

  #sendStep(current: Step, kind: Kind): void {
    const draft = this.#draft;
    const step = draft.editStep(current);
    if (kind === 'run' && step.timeoutMs !== undefined) step.deadline ??= addDelay(draft.now, step.timeoutMs);
    sendAndAwaitReply(draft, step, kind);
  }

  /** Returns false if the request does not fit. An empty window accepts any request. */
  #reserveRoom(step: Step, kind: Kind): boolean {
    // No item overtakes a held one.
    if (this.#draft.record.sendWindow) return false;
    const { maxBytes, initialItemCount } = this.#limits;
    const requestBytes = this.#requestBytes + getRequestBytes(step, kind);
    const runCount = this.#runCount + Number(kind === 'run');
    const outputBytes = kind === 'run' ? this.#estimateOutputBytes(step) : 0;
    if (outputBytes === undefined) {
      const expiredCount = Math.max(0, (step.item ?? 0) - this.#runCount);
      if ((step.item ?? 0) >= Math.max(initialItemCount, expiredCount * GROWTH_FACTOR)) return false;
    }
    const isEmpty = this.#requestBytes === 0 && this.#runCount === 0;
    if (!isEmpty && requestBytes + runCount * (outputBytes ?? 0) > maxBytes) return false;
    this.#requestBytes = requestBytes;
    this.#runCount = runCount;
    return true;
  }

  #estimateOutputBytes({ group, invokeId }: Step): number | undefined {
    if (!this.#estimate || this.#estimate.group !== group) {
      const { steps } = this.#draft;
      const count = steps.sum(selectOutputCount(invokeId));
      this.#estimate = { group, outputBytes: count === 0 ? undefined : steps.sum(selectOutputBytes(invokeId)) / count };
    }
    return this.#estimate.outputBytes;
  }
}
