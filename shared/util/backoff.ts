export interface Backoff {
  baseMs: number;
  maxMs: number;
}

/** The delay after `failureCount` consecutive failures. It doubles up to `maxMs`, and jitter subtracts up to half. */
export function getBackoffMs({ baseMs, maxMs }: Backoff, failureCount: number, random: number = Math.random()): number {
  return Math.round(Math.min(maxMs, baseMs * 2 ** Math.min(failureCount - 1, 40)) * (1 - random / 2));
}
