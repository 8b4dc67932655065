import { AsyncLocalStorage } from 'node:async_hooks';
import type { TransactionScope } from '../../shared/messaging/handlers/transaction-scope.ts';
import type { AttemptResult } from '../core/index.ts';
import type { HandlerInvocation } from './request-delivery.ts';

type InvokeBatch = (invocations: HandlerInvocation[]) => Promise<AttemptResult[]>;

const HAS_WRITTEN_SQL = 'select pg_current_xact_id_if_assigned() is not null as value';
const WRITE_COUNT_SQL = `select sum(pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid)
  + pg_stat_get_xact_tuples_deleted(oid)) as value from pg_class where relkind = 'r' and oid >= 16384`;
const SAVEPOINT = 'savepoint sagabox_batch';

const isRejected = (result: AttemptResult | undefined): boolean => result?.kind === 'rejected';

/** Whether `sql` is an INSERT whose result does not depend on existing rows. */
function isUnconditionalInsert(sql: string): boolean {
  return /^\s*insert\b/i.test(sql) && !/\b(conflict|where|join)\b|;\s*\S|\breturning\b[^(]*\(/i.test(sql);
}

/**
 * Runs a batch handler so that its transaction holds no write for a rejected item. A write cannot be attributed to an
 * item, so a run that both writes and rejects is rolled back, and repeated with the accepted items.
 */
export class BatchRun {
  readonly #scope: TransactionScope;
  readonly #invoke: InvokeBatch;
  readonly #results = new Map<HandlerInvocation, AttemptResult>();
  #queryCount = 0;
  #hasOnlyInserts = true;

  constructor(scope: TransactionScope, invoke: InvokeBatch) {
    this.#scope = scope;
    // An AsyncLocalStorage store that the handler enters in one run must not leak into the next.
    this.#invoke = AsyncLocalStorage.bind(invoke);
    scope.onQuery = (sql) => {
      this.#queryCount++;
      this.#hasOnlyInserts &&= isUnconditionalInsert(sql);
    };
  }

  /** Returns one result for each of `invocations`. */
  async run(invocations: HandlerInvocation[]): Promise<AttemptResult[]> {
    let accepted = invocations;
    let rollbackCount = 0;
    while (accepted.length > 0) {
      this.#queryCount = 0;
      const remaining = await this.#runHandler(accepted);
      if (remaining.length === accepted.length || !(await this.#hasWritten())) break;
      await this.#scope.restartTransaction();
      rollbackCount++;
      accepted = remaining;
    }
    const rejected = invocations.filter((invocation) => isRejected(this.#results.get(invocation)));
    // With two rejections or more, one may have been caused by a write for another, which is now rolled back.
    if (rollbackCount > 0 && rejected.length > 1 && !this.#hasOnlyInserts) await this.#confirmRejections(rejected);
    return invocations.map((invocation) => this.#results.get(invocation) as AttemptResult);
  }

  /** Records the handler's results for `invocations`, and returns the invocations that the handler accepted. */
  async #runHandler(invocations: HandlerInvocation[]): Promise<HandlerInvocation[]> {
    const results = await this.#invoke(invocations);
    await this.#scope.settle();
    for (const [index, invocation] of invocations.entries())
      this.#results.set(invocation, results[index] as AttemptResult);
    return invocations.filter((_, index) => !isRejected(results[index]));
  }

  async #hasWritten(): Promise<boolean> {
    if (this.#queryCount === 0) return false;
    return this.#hasOnlyInserts || (await this.#selectValue(HAS_WRITTEN_SQL)) === true;
  }

  /** The rejections are final if the handler repeats them without writing. Otherwise each item is run separately. */
  async #confirmRejections(rejected: HandlerInvocation[]): Promise<void> {
    const scope = this.#scope;
    const writeCount = await this.#selectValue(WRITE_COUNT_SQL);
    await scope.execute(SAVEPOINT);
    scope.restartTimeout();
    const accepted = await this.#runHandler(rejected);
    const isConfirmed = accepted.length === 0 && (await this.#selectValue(WRITE_COUNT_SQL)) === writeCount;
    await scope.execute(`rollback to ${SAVEPOINT}`);
    if (isConfirmed) return;
    for (const invocation of rejected) {
      scope.restartTimeout();
      const isAccepted = (await this.#runHandler([invocation])).length > 0;
      await scope.execute(isAccepted ? `release ${SAVEPOINT}; ${SAVEPOINT}` : `rollback to ${SAVEPOINT}`);
    }
  }

  async #selectValue(sql: string): Promise<unknown> {
    return (await this.#scope.execute(sql)).rows[0].value;
  }
}
