import { type Container, cloneContainers, getOwn, isContainer, listKeys } from '../util/json-diff.ts';
import type { Schema } from '../util/validation.ts';
import { formatPath } from '../util/validation-context.ts';

// A Standard Schema offers only `validate`, so its behaviour is measured by parsing edited copies of a value.

export type Path = readonly PropertyKey[];

/** The schema's output, or `undefined` if `value` fails or a callback of the schema throws. */
export function tryParse(schema: Schema, value: unknown): { value: unknown } | undefined {
  try {
    const result = schema['~standard'].validate(value);
    if (!(result instanceof Promise)) return result.issues ? undefined : result;
    result.catch(() => {});
  } catch {
    // Equivalent to a result with issues.
  }
  return undefined;
}

export function getAtPath(value: unknown, path: Path): unknown {
  return path.reduce<unknown>(getOwn, value);
}

/** A copy of `value` that has `fieldValue` at each of the `paths`. */
export function setAtPaths(value: unknown, paths: readonly Path[], fieldValue: unknown): unknown {
  const copy = cloneContainers(value);
  for (const path of paths) {
    if (path.length === 0) return fieldValue;
    const holder = getAtPath(copy, path.slice(0, -1));
    if (isContainer(holder)) holder[path.at(-1) as PropertyKey] = fieldValue;
  }
  return copy;
}

/** Such as `lines[].price`: the same for every item of an array. */
export function formatFieldPattern(path: Path): string {
  return formatPath([...path]).replaceAll(/\[\d+\]/g, '[]') || 'the value';
}

/** The paths that `schema` reads and `value` lacks: optional fields, and fields with a default. */
export function listAbsentFields(schema: Schema, value: unknown): Path[] {
  const paths: Path[] = [];
  const observeReads = (node: unknown, path: Path): unknown => {
    if (!isContainer(node)) return node;
    if (Array.isArray(node)) return node.map((item, index) => observeReads(item, [...path, index]));
    const copy = Object.fromEntries(listKeys(node).map((key) => [key, observeReads(node[key], [...path, key])]));
    const absentKeys = new Set<string>();
    const recordRead = (key: string | symbol): string | symbol => {
      if (typeof key === 'symbol' || key in copy || absentKeys.has(key)) return key;
      absentKeys.add(key);
      paths.push([...path, key]);
      return key;
    };
    return new Proxy<Container>(copy, {
      get: (target, key) => target[recordRead(key)],
      has: (target, key) => recordRead(key) in target,
    });
  };
  tryParse(schema, observeReads(value, []));
  return paths;
}
