import type pg from 'pg';
import type { Database } from '../../shared/postgres/database.ts';
import { isLockTimeout, LockWaitQueue, runWithLockTimeout } from '../../shared/postgres/lock-wait-queue.ts';
import type { Command } from '../../shared/protocol/commands.ts';
import { Batcher } from '../../shared/util/batcher.ts';
import { MAX_VALUE_BYTES } from '../../shared/util/limits.ts';
import type { CompletionKeyAddress } from '../store/completion-keys.ts';

export interface KeyedCall {
  command: Command;
  key: string;
}

/** Returns a result for each of `calls`, whose keys are distinct. After an error, each half of `calls` is run again. */
type KeyedOperation<Call, Result> = (client: pg.ClientBase, calls: Call[]) => Promise<Result[]>;

const formatAddress = ({ command, key }: KeyedCall): string => `${command.name} ${key}`;

export const toKeyAddress = ({ command, key }: KeyedCall): CompletionKeyAddress => ({ command: command.name, key });

/** Each call must see the writes of earlier calls to its step, so this error makes `KeyBatcher` split the batch. */
export function assertDistinctSteps(stepIds: readonly string[]): void {
  if (new Set(stepIds).size < stepIds.length) throw new Error('Two calls of one batch concern the same step.');
}

/** Runs concurrent calls for different completion keys in one transaction. */
export class KeyBatcher<Call extends KeyedCall, Result> {
  readonly #db: Database;
  readonly #lockWaits: LockWaitQueue;
  readonly #operation: KeyedOperation<Call, Result>;
  /** The size of a call's answer is unknown until it is validated, so each counts as the largest. */
  readonly #batcher = new Batcher<Call, Result>(
    (calls) => this.#runBatch(calls),
    () => MAX_VALUE_BYTES,
  );

  /** A call waits up to `maxLockWaitMs` for a key or step that another transaction has locked. */
  constructor(db: Database, operation: KeyedOperation<Call, Result>, maxLockWaitMs?: number) {
    this.#db = db;
    this.#lockWaits = new LockWaitQueue(db, maxLockWaitMs);
    this.#operation = operation;
  }

  add(call: Call): Promise<Result> {
    return this.#lockWaits.has(formatAddress(call)) ? this.#runAlone(call) : this.#batcher.add(call);
  }

  async #runAlone(call: Call): Promise<Result> {
    const [result] = await this.#lockWaits.enqueue(formatAddress(call), (client) => this.#operation(client, [call]));
    return result as Result;
  }

  /** A call that repeats the key of an earlier one, or whose key is known to be locked, is queued again. */
  async #runBatch(calls: Call[]): Promise<(Result | Promise<Result>)[]> {
    const firstCalls = [...Map.groupBy(calls, formatAddress)].flatMap(([address, [call]]) =>
      this.#lockWaits.has(address) ? [] : [call as Call],
    );
    try {
      const results =
        firstCalls.length > 0
          ? await runWithLockTimeout(this.#db, (client) => this.#operation(client, firstCalls))
          : [];
      return calls.map((call) =>
        firstCalls.includes(call) ? (results[firstCalls.indexOf(call)] as Result) : this.add(call),
      );
    } catch (error) {
      if (!isLockTimeout(error)) throw error;
      return calls.map((call) => this.#runAlone(call));
    }
  }
}
