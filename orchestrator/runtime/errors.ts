import { SagaboxError } from '../../shared/util/errors.ts';

/** The maximum number of signals in one saga's queue and mailbox together. */
export const MAX_QUEUED_SIGNALS = 1000;

export function createUnknownSagaError(id: string): SagaboxError {
  return new SagaboxError('unknown_saga', `There is no saga "${id}". It was never started, or has been purged.`);
}

export function createTooManySignalsError(id: string): SagaboxError {
  return new SagaboxError(
    'too_many_signals',
    `Saga "${id}" has reached the limit of ${MAX_QUEUED_SIGNALS} queued signals.`,
  );
}
