/** The database server's time, estimated between readings with the process's monotonic clock. */
export class DatabaseClock {
  #offsetMs: number = Date.now() - performance.now();

  /** Milliseconds since the Unix epoch. */
  now(): number {
    return Math.floor(this.#offsetMs + performance.now());
  }

  /**
   * Applies a reading of `clock_timestamp()` from a query that was sent at `requestedAt` (`performance.now()`) and has
   * just returned. The offset moves only as far as `serverTimeMs` proves it wrong, so a slow response cannot set it back.
   */
  update(serverTimeMs: number, requestedAt: number): void {
    const minOffsetMs = serverTimeMs - performance.now();
    this.#offsetMs = Math.min(Math.max(this.#offsetMs, minOffsetMs), serverTimeMs + 1 - requestedAt);
  }
}
