import { isIdle, watchSqlErrors } from '../../postgres/pipeline/connection.ts';
import { type PipelineResult, type Statement, sendPipeline } from '../../postgres/pipeline/pipeline.ts';
import { terminateConnection } from '../../postgres/pipeline/termination.ts';
import { getSqlState, LOCK_NOT_AVAILABLE } from '../../postgres/sql.ts';
import { loadTransactionDefaults, type TransactionDefaults } from '../../postgres/transaction-defaults.ts';
import type { MessageContext } from '../../protocol/message.ts';
import { runDetached } from '../../util/async-context.ts';
import { SagaboxError } from '../../util/errors.ts';
import { DeadlineTimer } from './deadline-timer.ts';
import { createStoppedError } from './errors.ts';
import type { HandlerConnection } from './handler-connection.ts';
import type { TransactionExecutor } from './transaction-executor.ts';
import type { TransactionScope } from './transaction-scope.ts';

/** Postgres caches 64 subtransactions for each backend. Beyond that, every snapshot on the server becomes slower. */
const MAX_SAVEPOINTS = 48;
/** No follower starts later than this after the leader's end. The leader's own time may be a wait for a lock. */
const MAX_GROUP_MS = 100;
/** A follower that runs for longer is evicted, and a leader that has run for longer gets no followers. */
const MAX_MEMBER_MS = 250;
/** The end of `MAX_MEMBER_MS` is timed separately, so that a process that was paused first reads its sockets. */
const GRACE_PERIOD_MS = 50;
/** The lowest value, since 0 disables the timeout. */
const FOLLOWER_LOCK_TIMEOUT_MS = 1;

/** SQL whose effect a savepoint cannot confine, or that would let a follower wait for a lock. */
const EXCLUSIVE_SQL =
  /lock_timeout|synchronous_commit|transaction_isolation|\b(isolation\s+level|on\s+commit|temp(orary)?\s+table)\b/i;
/**
 * Errors that a handler might not get in its own transaction: a lock timeout, which Postgres occasionally reports as a
 * cancellation, a statement that must come first, and the name of an earlier member's cursor or temporary table.
 */
const GROUP_ERROR_STATES = new Set([LOCK_NOT_AVAILABLE, '57014', '25001', '42P03', '42P07']);

/** Work that runs behind a savepoint in the transaction of a group. */
export interface Follower<Result> {
  readonly messageContext: MessageContext | undefined;
  run(scope: TransactionScope): Promise<Result>;
}

/** Dequeues the next follower, among those that were queued before the `performance.now()` time `queuedBefore`. */
type TakeFollower<Result> = (queuedBefore: number) => Follower<Result> | undefined;

/** Undefined for an evicted follower: its writes are rolled back, and it must run again as a leader. */
export type FollowerResult<Result> = PromiseSettledResult<Result> | undefined;

/**
 * Runs several handlers in one transaction, one at a time. The first, the leader, runs exactly as it would alone. Each
 * follower has its own savepoint and scope, and starts with the connection's original role and settings.
 *
 * A follower does not wait for a lock: it is evicted, and the group commits. So a group waits only while it holds no
 * locks but its leader's, and causes no deadlock that its members would not cause alone.
 */
export class TransactionGroup<Result> {
  readonly #connection: HandlerConnection;
  readonly #executor: TransactionExecutor;
  readonly #startedAt = performance.now();
  readonly #results: FollowerResult<Result>[] = [];
  /** The scope of the most recent member. */
  #scope: TransactionScope;
  /** Whether the most recent member needs a transaction of its own. */
  #isExclusive = false;
  /** The SQLSTATE of each error of the most recent follower, whether or not it caught the error. */
  #sqlStates: (string | undefined)[] = [];
  #savepointCount = 0;
  /** Set when the transaction can no longer commit. */
  #failure: unknown;
  /** Defined while a follower is running. Ends the wait for it. */
  #abandonFollower: ((result: undefined) => void) | undefined;

  /** Call this before the leader runs on `leaderScope`. */
  constructor(connection: HandlerConnection, executor: TransactionExecutor, leaderScope: TransactionScope) {
    this.#connection = connection;
    this.#executor = executor;
    this.#scope = leaderScope;
    leaderScope.onQuery = (sql) => {
      this.#isExclusive ||= EXCLUSIVE_SQL.test(sql);
    };
  }

  /**
   * Call this when the leader has succeeded. Runs followers until `takeFollower` has none or the group is full, and
   * returns their results in order. Only the writes of fulfilled followers remain. If it throws, roll back.
   */
  async runFollowers(takeFollower: TakeFollower<Result>): Promise<FollowerResult<Result>[]> {
    const connection = this.#connection;
    if (this.#isExclusive || performance.now() - this.#startedAt > MAX_MEMBER_MS) return [];
    await this.#scope.settle();
    const defaults = await loadTransactionDefaults(this.#executor.db, this.#scope.client);
    // A follower must see all that had committed when it was queued, such as the previous step of its saga.
    const queuedBefore = defaults.hasSingleSnapshot ? this.#startedAt : Number.POSITIVE_INFINITY;
    const { barrier } = connection;
    const endsAt = performance.now() + MAX_GROUP_MS;
    let isInGracePeriod = false;
    const timer = new DeadlineTimer(() => {
      if (isInGracePeriod) this.#onTimeout();
      else timer.restart(GRACE_PERIOD_MS);
      isInGracePeriod = true;
    });
    const unwatchSqlErrors = watchSqlErrors(connection.client, ({ code }) => {
      if (!barrier.isClosed) this.#sqlStates.push(code);
    });
    try {
      for (;;) {
        // A follower that sent no query leaves its savepoint to the next.
        const needsSavepoint = this.#results.length === 0 || this.#scope.hasQueries;
        if (needsSavepoint && barrier.isClosed) await barrier.waitUntilOpen();
        if (!connection.isUsable) throw this.#failure ?? createStoppedError();
        const follower = this.#canGrow && performance.now() < endsAt ? takeFollower(queuedBefore) : undefined;
        if (!follower && this.#results.length === 0) return [];
        connection.restartTimeout();
        isInGracePeriod = false;
        timer.restart(MAX_MEMBER_MS - GRACE_PERIOD_MS);
        if (needsSavepoint) this.#endMember(defaults);
        if (!follower) break;
        this.#results.push(await this.#runFollower(follower));
      }
      await barrier.waitUntilOpen();
    } finally {
      timer.stop();
      unwatchSqlErrors();
    }
    if (this.#failure) throw this.#failure;
    if (this.#hasLockTimeout)
      this.#executor.groupLimit.recordLockTimeout(this.#results.length, this.#executor.activeCount);
    return this.#results;
  }

  get #hasLockTimeout(): boolean {
    return this.#sqlStates.includes(LOCK_NOT_AVAILABLE);
  }

  get #canGrow(): boolean {
    const scope = this.#scope;
    if (this.#failure || this.#hasLockTimeout || !this.#connection.isReusable || scope.leavesLocalSettings)
      return false;
    return this.#savepointCount + scope.savepointCount < MAX_SAVEPOINTS;
  }

  /**
   * Keeps or rolls back the writes of the most recent member, and leaves an empty savepoint. The statements share a
   * round trip with the next follower's first query.
   */
  #endMember({ check, restoreModes }: TransactionDefaults): void {
    const { barrier, client, session } = this.#connection;
    const { db, idleTimeoutMs } = this.#executor;
    const index = this.#results.length - 1;
    const rollBack = db.statements.prepare('rollback_follower', 'rollback to savepoint sagabox_follower');
    let statements: Statement[] = [rollBack];
    if (index < 0 || this.#results[index]?.status === 'fulfilled') {
      statements = [
        ...check,
        ...session.getRestoreStatements(idleTimeoutMs, FOLLOWER_LOCK_TIMEOUT_MS),
        ...restoreModes,
        ...(index < 0 ? [] : [db.statements.prepare('release_follower', 'release savepoint sagabox_follower')]),
        db.statements.prepare('begin_follower', 'savepoint sagabox_follower'),
      ];
    }
    const onResult = async ({ error }: PipelineResult): Promise<void> => {
      // The member has violated a deferred constraint, or has continued after an SQL error.
      if (error && (index < 0 || (await sendPipeline(client, [rollBack])).error)) this.#failure ??= error;
      else if (error) this.#results[index] = undefined;
      barrier.open();
    };
    barrier.setPrefixStatements(statements, onResult, false);
  }

  async #runFollower(follower: Follower<Result>): Promise<FollowerResult<Result>> {
    this.#savepointCount += this.#scope.savepointCount + 1;
    const scope = this.#connection.replaceScope(follower.messageContext);
    this.#scope = scope;
    this.#isExclusive = false;
    this.#sqlStates = [];
    scope.onQuery = (sql) => {
      this.#isExclusive ||= EXCLUSIVE_SQL.test(sql);
      if (this.#isExclusive) scope.close();
    };
    const runAndSettle = async (): Promise<Result> => {
      const value = await follower.run(scope);
      if (!scope.isSettled) await scope.settle();
      return value;
    };
    const result = await new Promise<FollowerResult<Result>>((resolve) => {
      this.#abandonFollower = resolve;
      runDetached(runAndSettle).then(
        (value) => resolve({ status: 'fulfilled', value }),
        (reason: unknown) => resolve({ status: 'rejected', reason }),
      );
    });
    this.#abandonFollower = undefined;
    scope.close();
    // In its own transaction an SQL error may not recur, and contention is retried without counting an attempt.
    const hasThrownSqlError = result?.status === 'rejected' && getSqlState(result.reason) !== undefined;
    const hasGroupError = this.#sqlStates.some((state = '') => GROUP_ERROR_STATES.has(state));
    return this.#isExclusive || hasThrownSqlError || hasGroupError ? undefined : result;
  }

  #onTimeout(): void {
    const { client } = this.#connection;
    const message = `The handler delayed its commit group for over ${MAX_MEMBER_MS} ms, and will run again as the first of a transaction.`;
    const reason = new SagaboxError('preempted', message);
    // A cancel request could arrive late and fail a later statement, so a running query costs the whole transaction.
    if (!isIdle(client)) {
      this.#failure ??= reason;
      void terminateConnection(client, reason);
    }
    this.#scope.close();
    this.#scope.abort(reason);
    this.#abandonFollower?.(undefined);
  }
}
