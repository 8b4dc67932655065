import { SagaboxError } from './errors.ts';
import { isContainer } from './json-diff.ts';
import { MAX_DEPTH, MAX_VALUE_BYTES } from './limits.ts';
import { ValidationContext } from './validation-context.ts';

export type Json = null | boolean | number | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

const JSON_SIZE_OPTIONS = { unit: 'bytes as JSON' };

/**
 * Copies a value that survives a round trip through JSON unchanged, or throws `invalid_value` with the path of the
 * part that does not. A property whose value is `undefined` is omitted, because reading it gives the same result.
 */
export function toJson(value: unknown, label: string, maxBytes: number = MAX_VALUE_BYTES): Json {
  const context = new ValidationContext(label, maxBytes, JSON_SIZE_OPTIONS);
  context.addSize(1);
  const json = copyValue(value, context);
  // A character takes at most 6 bytes (an escape) and the rest of a value 30, so most values need no exact measurement.
  const upperBoundBytes = context.size * 6 + (context.visitedCount + 1) * 30;
  if (upperBoundBytes > maxBytes && Buffer.byteLength(JSON.stringify(json)) > maxBytes) {
    throw context.createTooLargeError();
  }
  return json;
}

/** Like `toJson`, but also accepts `undefined`. */
export function toOptionalJson(value: unknown, label: string, maxBytes?: number): Json | undefined {
  return value === undefined ? undefined : toJson(value, label, maxBytes);
}

function copyValue(value: unknown, context: ValidationContext): Json {
  switch (typeof value) {
    case 'string':
      context.addSize(value.length);
      return value;
    case 'boolean':
      return value;
    case 'number':
      // JSON has no negative zero.
      if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value === 0 ? 0 : value;
      if (Number.isFinite(value)) return context.fail('is beyond 2^53 - 1, where numbers lose digits; use a string');
      return context.fail(`is ${value}, which JSON cannot hold`);
    case 'object':
      return value === null ? null : copyContainer(value, context);
    case 'bigint':
      return context.fail('is a BigInt, which JSON cannot hold; use a string');
    case 'undefined':
      return context.fail('is undefined, which JSON cannot hold; use null');
    default:
      return context.fail(`is a ${typeof value}, which JSON cannot hold`);
  }
}

function copyContainer(value: object, context: ValidationContext): Json {
  // A container counts as a level even if it is empty.
  context.checkDepth(MAX_DEPTH - 1);
  if (Array.isArray(value)) {
    const items: Json[] = [];
    for (let i = 0; i < value.length; i++) items.push(context.visit(i, value[i], copyValue));
    return items;
  }
  if (!isContainer(value)) {
    const className = value.constructor?.name ?? 'class instance';
    const alternative = className === 'Date' ? 'an ISO string' : 'a plain object or array';
    return context.fail(`is a ${className}, which would not come back as one; use ${alternative}`);
  }
  const fields: JsonObject = {};
  for (const key of Object.keys(value)) {
    const field = value[key];
    if (field === undefined) continue;
    context.addSize(key.length);
    const json = context.visit(key, field, copyValue);
    if (key !== '__proto__') fields[key] = json;
    else Object.defineProperty(fields, key, { value: json, enumerable: true, writable: true, configurable: true });
  }
  return fields;
}

/**
 * Returns the same copy as `toJson` for a value that has already passed it, in a fraction of the time. Machine code and
 * schemas receive such copies, so that they cannot modify a stored value.
 */
export function copyJson(json: unknown): Json | undefined {
  if (typeof json !== 'object' || json === null) return json === 0 ? 0 : (json as Json | undefined);
  if (Array.isArray(json)) return json.map(copyJson) as Json[];
  // Spreading defines `__proto__` as an own property, so the assignment below cannot replace the prototype.
  const copy: Record<string, unknown> = { ...json };
  for (const key in copy) {
    const field = copy[key];
    if (field === undefined) delete copy[key];
    else if ((typeof field === 'object' || field === 0) && Object.hasOwn(copy, key)) copy[key] = copyJson(field);
  }
  return copy as JsonObject;
}

/** Whether `value` is plain data that equals `json` and has its keys in the same order. */
export function isSameJson(json: Json, value: unknown): boolean {
  if (typeof json !== 'object' || json === null || typeof value !== 'object' || value === null) return json === value;
  if (Object.getPrototypeOf(json) !== Object.getPrototypeOf(value)) return false;
  if (Array.isArray(json)) {
    const items = value as unknown[];
    return json.length === items.length && json.every((item, i) => isSameJson(item, items[i]));
  }
  const keys = Object.keys(value);
  let index = 0;
  for (const key in json) {
    if (key !== keys[index++] || !isSameJson(json[key] as Json, (value as JsonObject)[key])) return false;
  }
  return index === keys.length;
}

const utf8Decoder = new TextDecoder('utf-8', { fatal: true });

/** Throws `undecodable` unless `bytes` is JSON in UTF-8. The error may be logged, so it never quotes `bytes`. */
export function parseJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(utf8Decoder.decode(bytes));
  } catch {
    throw new SagaboxError('undecodable', 'The payload is not JSON in UTF-8.');
  }
}
