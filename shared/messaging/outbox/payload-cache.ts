import type { Message } from '../../protocol/message.ts';
import { memoryBudget } from '../../service/memory-budget.ts';

/** A smaller payload costs less to read than to track. */
const MIN_PAYLOAD_BYTES = 16 * 1024;
/** An entry that is still unread by then was rolled back, or belongs to the shard of another replica. */
const MAX_AGE_MS = 1000;
const MAX_CACHE_BYTES = 16 * 1024 * 1024;

/**
 * Keeps the large payloads that this process is writing, so that its relay need not read them back. The row alone
 * decides whether and when a message is sent, and an id always has the same payload, so an entry is never stale.
 */
export class PayloadCache {
  readonly #entriesById = new Map<string, { payload: Buffer; addedAt: number }>();
  readonly #account = memoryBudget.createAccount();

  add(messages: readonly Message[]): void {
    for (const { id, payload } of messages) {
      if (payload.length < MIN_PAYLOAD_BYTES || this.#entriesById.has(id)) continue;
      if (this.#account.isFull || this.#account.usedBytes >= MAX_CACHE_BYTES) return;
      this.#entriesById.set(id, { payload, addedAt: performance.now() });
      this.#account.reserve(payload.length);
    }
  }

  /** Returns the payloads by id. The result is a copy, so it stays complete for the duration of a read. */
  getSnapshot(): ReadonlyMap<string, Buffer> {
    return new Map(this.#entriesById.entries().map(([id, { payload }]) => [id, payload]));
  }

  deleteAll(messages: readonly Pick<Message, 'id'>[]): void {
    if (this.#entriesById.size > 0) for (const { id } of messages) this.#delete(id);
  }

  deleteExpired(maxAgeMs: number = MAX_AGE_MS): void {
    for (const [id, { addedAt }] of this.#entriesById) if (performance.now() - addedAt >= maxAgeMs) this.#delete(id);
  }

  #delete(id: string): void {
    this.#account.release(this.#entriesById.get(id)?.payload.length ?? 0);
    this.#entriesById.delete(id);
  }
}
