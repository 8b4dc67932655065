/** The period ends when the consumer is ready and no message from before the start has arrived for this long. */
const IDLE_TIMEOUT_MS = 500;
const MAX_DURATION_MS = 10_000;

/**
 * The period after a start in which a service receives the messages that were sent while it was down. During it, the
 * service does not act on the absence of a message, for example by firing a timeout.
 */
export class StartupGracePeriod {
  startedAt = 0;
  readonly #getTime: () => number;
  readonly #isConsumerReady: () => boolean;
  #endsAt = 0;

  constructor(getTime: () => number, isConsumerReady: () => boolean) {
    this.#getTime = getTime;
    this.#isConsumerReady = isConsumerReady;
  }

  get isActive(): boolean {
    const now = this.#getTime();
    if (now < this.#endsAt && this.#isConsumerReady()) this.#endsAt = Math.min(this.#endsAt, now + IDLE_TIMEOUT_MS);
    return now < this.#endsAt;
  }

  begin(): void {
    this.startedAt = this.#getTime();
    this.#endsAt = this.startedAt + MAX_DURATION_MS;
  }

  end(): void {
    this.#endsAt = 0;
  }

  /** Extends the period if the message that has just arrived was sent before `startedAt`. */
  recordMessage(sentAt: string): void {
    const now = this.#getTime();
    if (now >= this.#endsAt || !(Date.parse(sentAt) < this.startedAt)) return;
    this.#endsAt = Math.min(Math.max(this.#endsAt, now + IDLE_TIMEOUT_MS), this.startedAt + MAX_DURATION_MS);
  }
}
