import { computeLingerMs, FULL_LINGER_ROW_COUNT } from '../transport/sharded-table/linger.ts';
import { getPollIntervalMs } from '../transport/sharded-table/poll-interval.ts';

/** The poll interval is at least this many times the mean duration of a read, so a saturated system is polled less. */
const READ_DURATION_FACTOR = 4;
/** A longer read counts as this long, which limits that interval to 100 ms. */
const MAX_READ_DURATION_MS = 25;
/** The weight of the latest read in the moving average. */
const READ_DURATION_WEIGHT = 1 / 8;

interface Poll {
  startedAt: number;
  wereRowsExpected: boolean;
}

interface PollResult {
  rowCount: number;
  hasMore: boolean;
  /** The fraction of all shards that this replica owns. */
  shardFraction: number;
}

/** Decides how long a relay lingers so that rows accumulate, and how often it polls for rows of other processes. */
export class PollScheduler {
  #areRowsExpected = false;
  #skipsLinger = false;
  #lingerUntil = 0;
  #remoteRowsSeenAt = Number.NEGATIVE_INFINITY;
  #meanReadMs = 0;

  /** Records a commit of this process. Returns the milliseconds within which a poll should begin. */
  notifyCommit(expectsMore: boolean | undefined): number {
    this.expectRows();
    if (expectsMore === undefined) return this.#lingerUntil - performance.now();
    if (!expectsMore) this.skipLinger();
    return expectsMore ? computeLingerMs(FULL_LINGER_ROW_COUNT) : 0;
  }

  /** Prevents the rows of the next poll from being attributed to another process. */
  expectRows(): void {
    this.#areRowsExpected = true;
  }

  skipLinger(): void {
    this.#skipsLinger = true;
  }

  getRemainingLingerMs(): number {
    const remainingMs = this.#lingerUntil - performance.now();
    return this.#skipsLinger || remainingMs <= 1 ? 0 : remainingMs;
  }

  beginPoll(): Poll {
    const poll = { startedAt: performance.now(), wereRowsExpected: this.#areRowsExpected };
    this.#skipsLinger = false;
    this.#areRowsExpected = false;
    return poll;
  }

  /** Called when the read of `poll` has returned. */
  recordRead({ startedAt }: Poll): void {
    const durationMs = Math.min(performance.now() - startedAt, MAX_READ_DURATION_MS);
    this.#meanReadMs += (durationMs - this.#meanReadMs) * READ_DURATION_WEIGHT;
  }

  /** Returns the delay in milliseconds before the next poll. */
  finishPoll({ startedAt, wereRowsExpected }: Poll, { rowCount, hasMore, shardFraction }: PollResult): number {
    const hasOtherOwners = shardFraction < 1;
    const now = performance.now();
    // Unexpected rows come from another process. With several replicas, local traffic implies remote traffic too.
    if (wereRowsExpected ? hasOtherOwners : rowCount > 0 && !this.#areRowsExpected) this.#remoteRowsSeenAt = now;
    this.#areRowsExpected ||= hasMore;
    // A poll scans the rows of every shard, so `rowCount` is scaled up to the whole outbox.
    this.#lingerUntil = hasMore ? 0 : startedAt + computeLingerMs(rowCount && rowCount / shardFraction);
    if (hasMore) return 0;
    const intervalMs = getPollIntervalMs(now - this.#remoteRowsSeenAt, { reliesOnPolling: hasOtherOwners });
    return Math.max(intervalMs, READ_DURATION_FACTOR * this.#meanReadMs);
  }
}
