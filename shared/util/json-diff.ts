import { isDeepStrictEqual } from 'node:util';
import { MAX_DEPTH } from './limits.ts';
import { formatPath } from './validation-context.ts';

/** An array or a plain object, indexed by either kind of key. */
export type Container = Record<PropertyKey, unknown>;

export function isContainer(value: unknown): value is Container {
  if (typeof value !== 'object' || value === null) return false;
  if (Array.isArray(value)) return true;
  // Checking the length of the prototype chain also accepts plain objects from another realm, as under Jest.
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** The indexes of an array, or the keys of an object whose values are not `undefined`. */
export function listKeys(container: Container): PropertyKey[] {
  if (Array.isArray(container)) return [...container.keys()];
  return Object.keys(container).filter((key) => container[key] !== undefined);
}

export function getOwn(container: unknown, key: PropertyKey): unknown {
  return typeof container === 'object' && container !== null && Object.hasOwn(container, key)
    ? (container as Container)[key]
    : undefined;
}

/** Copies arrays and plain objects, without properties that are `undefined`. Other values are shared. */
export function cloneContainers(value: unknown): unknown {
  if (!isContainer(value)) return value;
  if (Array.isArray(value)) return Array.from(value, cloneContainers);
  return Object.fromEntries(listKeys(value).map((key) => [key, cloneContainers(value[key])]));
}

/** The paths at which `left` and `right` differ. Key order and properties that are `undefined` are ignored. */
export function listDifferences(left: unknown, right: unknown): string[] {
  const differences: string[] = [];
  const path: PropertyKey[] = [];
  const compare = (a: unknown, b: unknown): void => {
    if (a === b) return;
    if (!isContainer(a) || !isContainer(b) || Array.isArray(a) !== Array.isArray(b) || path.length > MAX_DEPTH) {
      // A transform that returns a closure returns a new one each time.
      const areFunctions = typeof a === 'function' && typeof b === 'function';
      if (!areFunctions && !isDeepStrictEqual(a, b)) differences.push(formatPath(path));
      return;
    }
    const compareKey = (key: PropertyKey): void => {
      path.push(key);
      compare(getOwn(a, key), getOwn(b, key));
      path.pop();
    };
    for (const key of listKeys(a)) compareKey(key);
    for (const key of listKeys(b)) if (getOwn(a, key) === undefined) compareKey(key);
  };
  compare(left, right);
  return differences;
}
