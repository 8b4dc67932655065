import { hasCode } from '../../../shared/util/errors.ts';
import { copyJson, type Json } from '../../../shared/util/json.ts';
import { getOwn } from '../../../shared/util/json-diff.ts';

type Path = (string | number)[];
type Container = Record<string | number, unknown>;

/** A property of a value that machine code can observe and that the JSON form of the value lacks. */
export type Annotation =
  /** The properties of the object at `path` that are `undefined`, each with its index in key order. */
  | { type: 'undefined'; path: Path; keys: [index: number, key: string][] }
  | { type: 'negativeZero'; path: Path }
  | { type: 'nullPrototype'; path: Path }
  /** `path` and `target` refer to the same object. */
  | { type: 'alias'; path: Path; target: Path };

/** A linked path, so that no array is allocated for a value that needs no annotation. */
interface PathNode {
  parent: PathNode | undefined;
  key: string | number;
}

/** Lists what `toJson(value)` omits, or returns `undefined` if nothing is omitted. `value` must have passed `toJson`. */
export function listAnnotations(value: unknown): Annotation[] | undefined {
  const annotations: Annotation[] = [];
  const visited = new Map<object, PathNode | undefined>();
  const visitChild = (child: unknown, parent: PathNode | undefined, key: string | number): void => {
    if (typeof child === 'object' && child !== null) visitContainer(child, { parent, key });
    else if (Object.is(child, -0)) annotations.push({ type: 'negativeZero', path: toPath({ parent, key }) });
  };
  const visitContainer = (container: object, node: PathNode | undefined): void => {
    if (visited.has(container)) {
      annotations.push({ type: 'alias', path: toPath(node), target: toPath(visited.get(container)) });
      return;
    }
    visited.set(container, node);
    if (Array.isArray(container)) {
      for (let index = 0; index < container.length; index++) visitChild(container[index], node, index);
      return;
    }
    if (Object.getPrototypeOf(container) === null) annotations.push({ type: 'nullPrototype', path: toPath(node) });
    const keys: [number, string][] = [];
    Object.keys(container).forEach((key, index) => {
      const child = (container as Container)[key];
      if (child === undefined) keys.push([index, key]);
      else visitChild(child, node, key);
    });
    if (keys.length > 0) annotations.push({ type: 'undefined', path: toPath(node), keys });
  };
  if (typeof value === 'object' && value !== null) visitContainer(value, undefined);
  return annotations.length > 0 ? annotations : undefined;
}

/** Returns a deep copy of `json` with `annotations` applied. An annotation whose path does not exist is skipped. */
export function restoreValue(json: Json | undefined, annotations: readonly Annotation[] | undefined): unknown {
  const root = copyJson(json);
  for (const annotation of annotations ?? []) {
    const { path } = annotation;
    const value = getAtPath(root, path);
    if (annotation.type === 'negativeZero') {
      if (value === 0) setAtPath(root, path, -0);
    } else if (isObject(value)) {
      if (annotation.type === 'undefined') insertUndefinedKeys(value, annotation.keys);
      else if (annotation.type === 'nullPrototype') Object.setPrototypeOf(value, null);
      else setAtPath(root, path, getAtPath(root, annotation.target) ?? value);
    }
  }
  return root;
}

function toPath(last: PathNode | undefined): Path {
  const path: Path = [];
  for (let node = last; node; node = node.parent) path.push(node.key);
  return path.reverse();
}

function isObject(value: unknown): value is Container {
  return typeof value === 'object' && value !== null;
}

function getAtPath(root: unknown, path: Path): unknown {
  return path.reduce(getOwn, root);
}

function setAtPath(root: unknown, path: Path, value: unknown): void {
  const key = path.at(-1);
  if (key !== undefined) setOwnProperty(getAtPath(root, path.slice(0, -1)) as Container, key, value);
}

/** An assignment to the key `__proto__` would replace the prototype. */
function setOwnProperty(container: Container, key: string | number, value: unknown): void {
  Object.defineProperty(container, key, { value, enumerable: true, writable: true, configurable: true });
}

/** Key order is insertion order, so each existing property is deleted and defined again. */
function insertUndefinedKeys(container: Container, keys: readonly [number, string][]): void {
  const keysByIndex = new Map(keys);
  const entries = Object.entries(container);
  for (const [key] of entries) delete container[key];
  for (let index = 0, entryIndex = 0; index < entries.length + keys.length; index++) {
    const undefinedKey = keysByIndex.get(index);
    const entry = undefinedKey === undefined ? entries[entryIndex++] : ([undefinedKey, undefined] as const);
    if (entry && !Object.hasOwn(container, entry[0])) setOwnProperty(container, entry[0], entry[1]);
  }
}

/**
 * Calls `parseValue` with the restored value. If the schema rejects that value, as a strict schema does for an unknown
 * key that is `undefined`, calls `parseValue` with the JSON form instead.
 */
export function parseAnnotated<T>(
  json: Json | undefined,
  annotations: readonly Annotation[] | undefined,
  parseValue: (value: unknown) => T,
): T {
  try {
    return parseValue(restoreValue(json, annotations));
  } catch (error) {
    if (!annotations || !hasCode(error, 'invalid_input')) throw error;
    return parseValue(restoreValue(json, undefined));
  }
}
