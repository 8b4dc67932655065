import { brandClass } from './brand.ts';

/** Every error that Sagabox throws deliberately. `code` is stable; the message names the cause and the remedy. */
export class SagaboxError extends Error {
  override readonly name: string = 'SagaboxError';
  readonly code: string;
  /** The invalid fields, if a value failed validation. */
  readonly issues: readonly Issue[];

  constructor(code: string, message: string, options: { cause?: unknown; issues?: readonly Issue[] } = {}) {
    super(message, options.cause === undefined ? undefined : { cause: options.cause });
    this.code = code;
    this.issues = options.issues ?? [];
  }
}

brandClass(SagaboxError, 'SagaboxError');

export interface Issue {
  /** Such as `lines[2].quantity`. Empty for the value as a whole. */
  path: string;
  message: string;
}

export function hasCode(error: unknown, code: string): error is SagaboxError {
  return error instanceof SagaboxError && error.code === code;
}

const MAX_ERROR_CHARS = 1000;

/** A short text for any thrown value, which Postgres can store. Never throws, so that recording a failure cannot fail. */
export function formatError(error: unknown): string {
  let text: string;
  try {
    // Drizzle's own message lists every query parameter, which would leak payloads.
    const source = error instanceof Error && 'params' in error && error.cause ? error.cause : error;
    // A refused connection is an AggregateError with an empty message.
    text =
      source instanceof Error
        ? source.message || String(Reflect.get(source, 'code') ?? source.name)
        : formatThrownValue(source);
  } catch {
    text = 'a value that cannot be printed was thrown';
  }
  return escapeForPostgres(text.slice(0, MAX_ERROR_CHARS));
}

/** Of an object, only `name`, `message` and `code` are used, because other properties may hold a payload. */
function formatThrownValue(value: unknown): string {
  if (typeof value !== 'object' || value === null) return String(value);
  const [name, message, code] = ['name', 'message', 'code'].map((property) => {
    const field: unknown = Reflect.get(value, property);
    return typeof field === 'string' || typeof field === 'number' ? String(field) : '';
  });
  // An object with only a `name` is more likely a payload than an error.
  if (message || code) {
    return [[name, message].filter(Boolean).join(': '), code && `(${code})`].filter(Boolean).join(' ');
  }
  const hasCustomText = !Array.isArray(value) && value.toString && value.toString !== Object.prototype.toString;
  return hasCustomText ? String(value) : 'an object with no `message` or `code` was thrown';
}

/** Escapes the characters that a Postgres text column cannot store: NUL and lone surrogates. */
export function escapeForPostgres(text: string): string {
  if (!/[\0\ud800-\udfff]/.test(text)) return text;
  return text.replace(/[\0\p{Surrogate}]/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
