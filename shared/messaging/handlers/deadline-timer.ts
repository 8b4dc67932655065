/** A timer whose deadline changes for every transaction. It calls `setTimeout` only if the pending timer is too late. */
export class DeadlineTimer {
  readonly #onDeadline: () => void;
  #timer: NodeJS.Timeout | undefined;
  #firesAt = Number.POSITIVE_INFINITY;
  #deadline = 0;

  constructor(onDeadline: () => void) {
    this.#onDeadline = onDeadline;
  }

  /** Replaces the deadline with one that is `delayMs` from now. */
  restart(delayMs: number): void {
    this.#deadline = performance.now() + delayMs;
    if (this.#deadline >= this.#firesAt) return;
    clearTimeout(this.#timer);
    this.#firesAt = this.#deadline;
    this.#timer = setTimeout(this.#onTimer, delayMs);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  readonly #onTimer = (): void => {
    this.#firesAt = Number.POSITIVE_INFINITY;
    const remainingMs = this.#deadline - performance.now();
    if (remainingMs > 0) this.restart(remainingMs);
    else this.#onDeadline();
  };
}
