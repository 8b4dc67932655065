import { getSqlState, LOCK_NOT_AVAILABLE } from '../../postgres/sql.ts';
import { SagaboxError } from '../../util/errors.ts';

/** The SQLSTATE of a final statement whose row has changed since it was read, or is older than the purge horizon. */
export const CONFLICT_STATE = 'SB409';
/** The SQLSTATE of every statement that follows an SQL error in its transaction. */
export const IN_FAILED_TRANSACTION = '25P02';

/** Whether a concurrent transaction wrote the row first: `CONFLICT_STATE`, a unique violation or a lock timeout. */
export function isConflict(error: unknown): boolean {
  return [CONFLICT_STATE, '23505', LOCK_NOT_AVAILABLE].includes(getSqlState(error) ?? '');
}

/** Whether `error` is a serialization failure or a deadlock. */
export function isContention(error: unknown): boolean {
  return ['40001', '40P01'].includes(getSqlState(error) ?? '');
}

export function createTimeoutError(timeoutMs: number): SagaboxError {
  return new SagaboxError('handler_timeout', `The handler did not finish within its timeoutMs of ${timeoutMs}.`);
}

export function createStoppedError(): SagaboxError {
  return new SagaboxError('stopped', 'The service is stopping.');
}
