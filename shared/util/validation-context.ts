import { SagaboxError } from './errors.ts';
import { MAX_DEPTH } from './limits.ts';

/** Checks `value`, and returns it in the form that is stored or encoded. */
export type Validator<T = unknown> = (value: unknown, context: ValidationContext) => T;

/** Formats the keys that lead to a nested value, as in `lines[2].quantity`. */
export function formatPath(path: readonly PropertyKey[]): string {
  return path.map((key, i) => (typeof key === 'number' ? `[${key}]` : `${i ? '.' : ''}${String(key)}`)).join('');
}

/** Tracks the path, depth and size during one recursive validation of a JSON, Avro or Protobuf value. */
export class ValidationContext {
  /** An estimate of the encoded size in bytes: one for each visited value, plus the arguments of `addSize`. */
  size = 0;
  visitedCount = 0;
  readonly #label: string;
  readonly #maxBytes: number;
  readonly #abortAtBytes: number;
  readonly #unit: string;
  readonly #path: PropertyKey[] = [];

  /** Errors name the value by `label`, and the limit by `maxBytes` and `unit`. `size` may not exceed `abortAtBytes`. */
  constructor(label: string, maxBytes: number, options?: { abortAtBytes?: number; unit?: string }) {
    this.#label = label;
    this.#maxBytes = maxBytes;
    this.#abortAtBytes = options?.abortAtBytes ?? maxBytes;
    this.#unit = options?.unit ?? 'bytes';
  }

  /** Applies `validator` to `value`, which is the property or element `key` of the current value. */
  visit<T>(key: PropertyKey, value: unknown, validator: Validator<T>): T {
    this.#path.push(key);
    this.checkDepth(MAX_DEPTH);
    this.visitedCount++;
    this.addSize(1);
    const result = validator(value, this);
    this.#path.pop();
    return result;
  }

  checkDepth(maxPathLength: number): void {
    if (this.#path.length > maxPathLength) this.fail(`is circular or nested deeper than ${MAX_DEPTH} levels`);
  }

  addSize(bytes: number): void {
    this.size += bytes;
    if (this.size > this.#abortAtBytes) throw this.createTooLargeError();
  }

  createTooLargeError(): SagaboxError {
    return new SagaboxError(
      'too_large',
      `${this.#label} is larger than the limit of ${this.#maxBytes} ${this.#unit}. Store it elsewhere and pass a reference.`,
    );
  }

  /** Throws `invalid_value` for the current value, or its property `key`. `message` may be logged: omit the value. */
  fail(message: string, key?: PropertyKey): never {
    const path = formatPath(key === undefined ? this.#path : [...this.#path, key]);
    throw new SagaboxError('invalid_value', `${this.#label}${path && `: ${path}`} ${message}.`, {
      issues: [{ path, message }],
    });
  }
}
