import { escapeForPostgres, SagaboxError } from './errors.ts';
import { MAX_ID_CHARS } from './limits.ts';

/** Names become Postgres schemas and Kafka topics, so they are limited to the characters that both accept. */
export function checkName(name: unknown, label: string, maxChars = 48): string {
  if (typeof name === 'string' && name.length <= maxChars && /^[a-z][\w.-]*$/i.test(name)) return name;
  throw new SagaboxError(
    'invalid_name',
    `${label} must start with a letter and hold up to ${maxChars} letters, digits, "_", "-" or "."; got ${describeValue(name)}.`,
  );
}

export function checkTopic(topic: unknown, label = 'The topic'): string {
  if (typeof topic === 'string' && /^(?!\.\.?$)[\w.-]{1,200}$/.test(topic)) return topic;
  throw new SagaboxError(
    'invalid_name',
    `${label} must hold 1 to 200 letters, digits, "_", "-" or "."; got ${describeValue(topic)}.`,
  );
}

/** Ids and keys are chosen by the application, and may be any string that a Postgres text column stores unchanged. */
export function checkId(id: unknown, label: string, maxChars: number = MAX_ID_CHARS): string {
  if (typeof id !== 'string' || id === '' || id.length > maxChars) {
    throw new SagaboxError(
      'invalid_id',
      `${label} must be a string of 1 to ${maxChars} characters; got ${describeValue(id)}.`,
    );
  }
  if (/[\0\p{Surrogate}]/u.test(id)) {
    throw new SagaboxError('invalid_id', `${label} holds a NUL or half of a surrogate pair: ${describeValue(id)}.`);
  }
  return id;
}

function describeValue(value: unknown): string {
  if (typeof value !== 'string') return value === null ? 'null' : typeof value;
  return `"${escapeForPostgres(value.slice(0, 60))}${value.length > 60 ? '…' : ''}"`;
}
