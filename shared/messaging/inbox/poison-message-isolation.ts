// Identifies a poison message (one that crashes the process) among all messages that were running at the crash.
//
// When a worker's lease expires, its rows become suspects: their `suspicion` is above 0. The next run of a suspect is
// observed for `getObservationMs`. Surviving that period resets `suspicion`, and a crash during it adds 1. Suspects run
// together at 1, and are isolated from 2: first in groups of `GROUP_SIZE`, and from `SOLO_SUSPICION` one at a time.

import type { InboxEntry } from './inbox-entry.ts';
import type { ClaimedRow, SyncResult } from './sync-request.ts';

/** The predicates of the indexes `inbox_pending_due` and `inbox_pending_suspects` contain this value. */
export const GROUP_SUSPICION = 2;
export const GROUP_SIZE = 16;
const SOLO_SUSPICION = 3;
/** The suspicion after five consecutive crashes under observation, the last three of them in solo runs. */
export const POISON_LEVEL = 6;

const MIN_OBSERVATION_MS = 250;
const MAX_OBSERVATION_MS = 120_000;

/** The period doubles for a message that crashes the process after its observation, as by exhausting memory. */
function getObservationMs({ crashes, suspicion }: ClaimedRow): number {
  return Math.min(MIN_OBSERVATION_MS * 2 ** Math.max(crashes - suspicion - 2, 0), MAX_OBSERVATION_MS);
}

type Entry = InboxEntry<unknown>;

/** A crash affects every inbox of the process, so only one of them at a time may run isolated suspects. */
let lockOwner: PoisonDetector | undefined;

/** Decides when one inbox may claim isolated suspects, and observes the suspects that it runs. */
export class PoisonDetector {
  /** The suspects that have survived their observation, until a sync has reset their suspicion. */
  readonly survivors = new Set<Entry>();
  readonly #maxDelayMs: number;
  readonly #onSurvivor: () => void;
  readonly #isolated = new Set<Entry>();
  #waitingSuspicion: number | null = null;
  #notBefore: number | undefined;

  constructor(maxDelayMs: number, onSurvivor: () => void) {
    this.#maxDelayMs = maxDelayMs;
    this.#onSurvivor = onSurvivor;
  }

  get isIsolating(): boolean {
    return this.#isolated.size > 0;
  }

  /** Returns the highest suspicion that the next sync may claim, or 0 if the lock was not acquired. */
  tryAcquireLock(): number {
    const suspicion = this.#waitingSuspicion;
    if (lockOwner || suspicion === null) return 0;
    // External kills are often periodic. A random delay keeps them from coinciding with the same message every time.
    const needsDelay = suspicion > SOLO_SUSPICION && suspicion < POISON_LEVEL;
    this.#notBefore ??= performance.now() + (needsDelay ? Math.random() * this.#maxDelayMs : 0);
    if (performance.now() < this.#notBefore) return 0;
    this.#notBefore = undefined;
    lockOwner = this;
    return suspicion;
  }

  releaseLock(): void {
    if (lockOwner === this) lockOwner = undefined;
  }

  /** Stops tracking the entries that have finished, and `writtenSurvivors`, whose suspicion a sync has reset. */
  removeResolved(writtenSurvivors: Entry[]): void {
    for (const entry of writtenSurvivors) {
      this.survivors.delete(entry);
      this.#isolated.delete(entry);
    }
    for (const entry of this.#isolated) if (entry.state === 'finished') this.#isolated.delete(entry);
  }

  /** Starts observing the suspects that a sync has claimed. Releases the lock if no isolated suspect is running. */
  observeClaimed({ claimed, waitingSuspicion }: SyncResult, leased: ReadonlyMap<string, Entry>): void {
    for (const row of claimed) {
      if (row.suspicion === 0) continue;
      const entry = leased.get(row.identity) as Entry;
      if (row.suspicion >= GROUP_SUSPICION) this.#isolated.add(entry);
      setTimeout(() => this.#endObservation(entry), getObservationMs(row)).unref();
    }
    if (!this.isIsolating) this.releaseLock();
    if (waitingSuspicion !== this.#waitingSuspicion) this.#notBefore = undefined;
    this.#waitingSuspicion = waitingSuspicion;
  }

  #endObservation(entry: Entry): void {
    if (entry.state !== 'leased') return;
    this.survivors.add(entry);
    this.#onSurvivor();
  }
}
