import { z } from 'zod';
import { type Backoff, getBackoffMs } from '../../util/backoff.ts';

export interface RetryOptions {
  /** The maximum number of attempts, including the first. */
  attempts?: number | undefined;
  /** The delay after the first failure. It doubles with each failure, and jitter reduces it by up to half. */
  baseMs?: number | undefined;
  /** The maximum delay between attempts. */
  maxMs?: number | undefined;
}

export interface RetryPolicy extends Backoff {
  attempts: number;
}

/** The options of every kind of handler. */
export interface HandlerOptions {
  retry?: RetryOptions | undefined;
  /** The timeout of one attempt, after which its `signal` aborts and it counts as failed. Default 30 s. */
  timeoutMs?: number | undefined;
  /** The maximum number of concurrent attempts in this process. */
  concurrency?: number | undefined;
}

export const DEFAULT_TIMEOUT_MS = 30_000;
const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const MAX_DELAY_MS = 30 * DAY_MS;
const MAX_HANDLER_TIMEOUT_MS = 20 * DAY_MS;
const DEFAULT_BASE_MS = 200;
/** The default `maxMs` if `attempts` is set. With a fixed number of attempts, longer delays cover a longer outage. */
const MAX_MS_WITH_ATTEMPTS = 60_000;
/** Bounds the number of attempts when the backoff is near zero. */
const MIN_COUNTED_DELAY_MS = 50;

interface RetryDefaults {
  /** The maximum delay, which bounds the time between the end of an outage and the next attempt. */
  maxMs: number;
  /** The duration of the outage that the retries must outlast. */
  outageMs: number;
}

const RUN_DEFAULTS: RetryDefaults = { maxMs: 15_000, outageMs: HOUR_MS + 60_000 };
/** An undo that exhausts its attempts parks its saga until an operator acts, so its retries last longer. */
export const UNDO_DEFAULTS: RetryDefaults = { maxMs: 30_000, outageMs: DAY_MS };

export const functionSchema: z.ZodType = z.custom((value) => typeof value === 'function', 'Expected a function');

export const handlerOptionsSchema: z.ZodObject = z.strictObject({
  retry: z
    .strictObject({
      attempts: z.union([z.int().min(1), z.literal(Number.POSITIVE_INFINITY)]).optional(),
      baseMs: z.number().min(0).max(MAX_DELAY_MS).optional(),
      maxMs: z.number().min(0).max(MAX_DELAY_MS).optional(),
    })
    .optional(),
  timeoutMs: z.int().min(1).max(MAX_HANDLER_TIMEOUT_MS).optional(),
  concurrency: z.int().min(1).optional(),
});

/** Applies `defaults`. Without `options.attempts`, the retries outlast `defaults.outageMs`, whatever the backoff. */
export function resolveRetryPolicy(options: RetryOptions | undefined, defaults = RUN_DEFAULTS): RetryPolicy {
  const baseMs = options?.baseMs ?? DEFAULT_BASE_MS;
  const defaultMaxMs = options?.attempts === undefined ? defaults.maxMs : MAX_MS_WITH_ATTEMPTS;
  const maxMs = options?.maxMs ?? Math.max(defaultMaxMs, baseMs);
  return { attempts: options?.attempts ?? countAttempts({ baseMs, maxMs }, defaults.outageMs), baseMs, maxMs };
}

/** The number of attempts whose last begins after `outageMs`, even if jitter halves every delay. */
function countAttempts(backoff: Backoff, outageMs: number): number {
  let attempts = 1;
  for (let elapsedMs = 0; elapsedMs <= outageMs; attempts++) {
    elapsedMs += Math.max(getBackoffMs(backoff, attempts, 1), MIN_COUNTED_DELAY_MS);
  }
  return attempts;
}
