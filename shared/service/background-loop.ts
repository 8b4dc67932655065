import type { Logger } from '../telemetry/log.ts';
import { runDetached } from '../util/async-context.ts';
import { getBackoffMs } from '../util/backoff.ts';
import { formatError } from '../util/errors.ts';
import { MAX_TIMEOUT_MS } from '../util/limits.ts';
import { DEFAULT_TIMEOUTS, type Timeouts } from './timeouts.ts';

const FAILURE_BACKOFF = { baseMs: 50, maxMs: 2000 };
/** With `FAILURE_BACKOFF`, an outage is logged when it begins and then about every 30 s. */
const FAILURES_PER_WARNING = 20;

/** Calls `runIteration` repeatedly, never concurrently. Each call returns the delay in milliseconds until the next. */
export class BackgroundLoop {
  readonly #name: string;
  readonly #log: Logger;
  readonly #stalledAfterMs: number;
  readonly #runIteration: () => Promise<number>;
  #isStarted = false;
  #iteration: Promise<void> | undefined;
  #iterationStartedAt = 0;
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Number.POSITIVE_INFINITY;
  #consecutiveFailures = 0;
  #lastError = '';

  constructor(name: string, service: { log: Logger; timeouts?: Timeouts }, runIteration: () => Promise<number>) {
    this.#name = name;
    this.#log = service.log;
    this.#stalledAfterMs = (service.timeouts ?? DEFAULT_TIMEOUTS).stalledLoopMs;
    this.#runIteration = runIteration;
  }

  start(delayMs = 0): void {
    this.#isStarted = true;
    this.wake(delayMs);
  }

  /** Ensures that an iteration begins within `maxDelayMs`. It does not shorten the backoff after a failure. */
  wake(maxDelayMs = 0): void {
    // A running iteration may succeed after earlier failures, and may already have missed the new work.
    if (this.#isStarted && (this.#consecutiveFailures === 0 || this.#iteration)) this.#schedule(maxDelayMs);
  }

  /** Resolves when the running iteration has ended. */
  async stop(): Promise<void> {
    this.#isStarted = false;
    clearTimeout(this.#timer);
    this.#dueAt = Number.POSITIVE_INFINITY;
    await this.#iteration;
    this.#consecutiveFailures = 0;
  }

  getReadinessError(): string | undefined {
    if (!this.#isStarted) return `${this.#name} is not running`;
    if (this.#consecutiveFailures > 1) return `${this.#name} is failing: ${this.#lastError}`;
    const isStalled = this.#iteration && performance.now() - this.#iterationStartedAt > this.#stalledAfterMs;
    return isStalled ? `${this.#name} has made no progress for ${this.#stalledAfterMs / 1000} s` : undefined;
  }

  #schedule(delayMs: number): void {
    const dueAt = performance.now() + delayMs;
    if (dueAt >= this.#dueAt) return;
    this.#dueAt = dueAt;
    if (this.#iteration) return;
    clearTimeout(this.#timer);
    // An iteration works for all callers, so it must not inherit the async context of the caller of `wake`.
    runDetached(() => {
      if (delayMs <= 0) this.#beginIteration();
      else this.#timer = setTimeout(() => this.#beginIteration(), Math.min(delayMs, MAX_TIMEOUT_MS));
    });
  }

  #beginIteration(): void {
    this.#dueAt = Number.POSITIVE_INFINITY;
    this.#iterationStartedAt = performance.now();
    // `#runIteration` starts in a microtask, so that `#iteration` is already set if it calls `wake`.
    this.#iteration = Promise.resolve()
      .then(this.#runIteration)
      .then(
        (delayMs) => {
          if (this.#consecutiveFailures > 1) this.#log.info({}, `${this.#name} has recovered`);
          this.#consecutiveFailures = 0;
          this.#endIteration(Math.min(delayMs, this.#dueAt - performance.now()));
        },
        (error: unknown) => {
          this.#lastError = formatError(error);
          if (this.#consecutiveFailures++ % FAILURES_PER_WARNING === 0) {
            this.#log.warn({ error: this.#lastError }, `${this.#name} failed; retrying`);
          }
          this.#endIteration(getBackoffMs(FAILURE_BACKOFF, this.#consecutiveFailures));
        },
      );
  }

  #endIteration(delayMs: number): void {
    this.#iteration = undefined;
    this.#dueAt = Number.POSITIVE_INFINITY;
    if (this.#isStarted) this.#schedule(delayMs);
  }
}
