import { withClockOffset } from '../util/clock-offset.ts';
import { SagaboxError } from '../util/errors.ts';
import { copyJson, isSameJson, type Json, toOptionalJson } from '../util/json.ts';
import { type Container, cloneContainers, getOwn, isContainer, listDifferences, listKeys } from '../util/json-diff.ts';
import { MAX_DEPTH } from '../util/limits.ts';
import { parseWithSchema, type Schema } from '../util/validation.ts';
import { formatPath } from '../util/validation-context.ts';
import { listClockDefaults } from './clock-defaults.ts';
import { getAtPath, setAtPaths, tryParse } from './schema-probes.ts';

// A Standard Schema offers only `validate`, so each change to a value is verified by parsing the changed value.

/** A value as it is stored and sent: in its schema's input form, with defaults and without stripped fields. */
export interface StoredForm {
  json: Json | undefined;
  /** `json` before the defaults were written. The same reference as `json` if there were none. */
  withoutDefaults: Json | undefined;
  /** The schema's output. */
  parsed: unknown;
  /** Whether `parsed` equals the value that was given: the schema stripped, added and transformed nothing. */
  isUnchanged: boolean;
  /** A field of `parsed` that differs each time that `json` is parsed, such as the result of a random transform. */
  unstablePath: string | undefined;
}

/** Changes every field of a date and time. Negative, since a monotonic id generator would remember a future time. */
const CLOCK_OFFSET_MS = -(((401 * 24 + 1) * 60 + 1) * 60_000 + 1001);
/** The trial parses of one value visit about this many nodes at most, which keeps the cost linear. */
const TRIAL_NODE_BUDGET = 500_000;
const MIN_TRIAL_COUNT = 64;
const MAX_COPIED_NODES = 1_000_000;
/** A schema that reads a field refuses this value, or returns another output for it. */
const INVALID_VALUE = Symbol('invalid');
const CIRCULAR = Symbol('circular');

/** Throws `code` if `value` fails `schema`, and as `toJson` does if a part that the schema keeps is not JSON. */
export function toStoredForm(
  schema: Schema,
  value: unknown,
  label: string,
  code = 'invalid_input',
  maxBytes?: number,
): StoredForm {
  let json: Json | undefined;
  try {
    json = toOptionalJson(value, label, maxBytes);
  } catch (jsonError) {
    return convertNonJson(schema, value, label, code, jsonError, maxBytes);
  }
  const parsed = parseWithSchema(schema, copyJson(json), label, code);
  if (isSameJson(json as Json, parsed) || listDifferences(json, parsed).length === 0) {
    return { json, withoutDefaults: json, parsed, isUnchanged: true, unstablePath: undefined };
  }
  return normalizeValue(schema, json, parsed, label, maxBytes);
}

function normalizeValue(schema: Schema, input: unknown, parsed: unknown, label: string, maxBytes?: number): StoredForm {
  // `Normalizer` writes a `Date` default, as an ISO string if the schema accepts one.
  const clockPaths = listClockDefaults(schema, input, CLOCK_OFFSET_MS).filter(
    (path) => !(getAtPath(parsed, path) instanceof Date),
  );
  const timedInput = clockPaths.length > 0 ? setAtPaths(input, clockPaths, Date.now()) : undefined;
  const timedResult = timedInput === undefined ? undefined : tryParse(schema, cloneContainers(timedInput));
  if (!timedResult) return new Normalizer(schema, input, parsed).toStoredForm(label, maxBytes);
  const form = new Normalizer(schema, timedInput, timedResult.value).toStoredForm(label, maxBytes);
  const withoutDefaults = toOptionalJson(setAtPaths(form.withoutDefaults, clockPaths, undefined), label, maxBytes);
  return { ...form, withoutDefaults };
}

/** Copies `value` as JSON, with no defaults. Only if a part is not JSON are the fields that `schema` strips removed. */
export function toJsonInput(schema: Schema, value: unknown, label: string): Json | undefined {
  try {
    return toOptionalJson(value, label);
  } catch (jsonError) {
    return convertNonJson(schema, value, label, 'invalid_input', jsonError).withoutDefaults;
  }
}

/** For a value that is parsed more than once: throws `code` unless every parse gives the same output. */
export function assertStable({ unstablePath: path }: StoredForm, label: string, code = 'invalid_input'): void {
  if (path === undefined) return;
  const message =
    'differs each time that the schema is applied, and cannot be stored in the input. Generate the value outside the schema, or use a JSON default with no transform';
  throw new SagaboxError(code, `${label} is not deterministic: ${path || 'the value'} ${message}.`, {
    issues: [{ path, message }],
  });
}

/** The part that is not JSON, such as the `Date` of a database row, may be in a field that the schema strips. */
function convertNonJson(
  schema: Schema,
  value: unknown,
  label: string,
  code: string,
  jsonError: unknown,
  maxBytes?: number,
): StoredForm {
  const ancestors = new Set<unknown>();
  let nodeCount = 0;
  let isCircular = false;
  const copyAcyclic = (node: unknown): unknown => {
    if (++nodeCount > MAX_COPIED_NODES) throw jsonError;
    if (!isContainer(node)) return node;
    if (ancestors.has(node) || ancestors.size >= MAX_DEPTH) {
      isCircular = true;
      return CIRCULAR;
    }
    ancestors.add(node);
    const copy = Array.isArray(node)
      ? Array.from(node, copyAcyclic)
      : Object.fromEntries(listKeys(node).map((key) => [key, copyAcyclic(node[key])]));
    ancestors.delete(node);
    return copy;
  };
  const tree = copyAcyclic(value);
  try {
    return normalizeValue(schema, tree, parseWithSchema(schema, cloneContainers(tree), label, code), label, maxBytes);
  } catch (error) {
    const getPath = (thrown: unknown): unknown => (thrown instanceof SagaboxError ? thrown.issues[0]?.path : undefined);
    throw isCircular || getPath(error) === getPath(jsonError) ? jsonError : error;
  }
}

/** A field of the input that differs from the same field of the schema's output. */
interface ChangedField {
  parent: Container;
  key: PropertyKey;
  path: string;
  inputValue: unknown;
  outputValue: unknown;
}

/** Edits `input` in place for as long as the schema's output stays the same. */
class Normalizer {
  readonly #schema: Schema;
  readonly #root: Container;
  readonly #parsed: unknown;
  /** Fields by name and by the shape of their object, so that one trial covers every item of an array. */
  readonly #removals = new Map<string, ChangedField[]>();
  readonly #additions = new Map<string, ChangedField[]>();
  readonly #replacements = new Map<string, ChangedField[]>();
  readonly #shapeIds = new Map<string, string>();
  #unstablePaths = new Set<string>();
  #clockOffsetMs = CLOCK_OFFSET_MS;
  #nodeCount = 0;
  #remainingTrials: number;

  constructor(schema: Schema, input: unknown, parsed: unknown) {
    this.#schema = schema;
    this.#root = { value: input };
    this.#parsed = parsed;
    this.#collectField(this.#root, 'value', parsed, [], '');
    this.#remainingTrials = Math.max(MIN_TRIAL_COUNT, TRIAL_NODE_BUDGET / this.#nodeCount);
  }

  toStoredForm(label: string, maxBytes: number | undefined): StoredForm {
    let differences = this.#compareOutput();
    if (!differences) {
      // A refinement refuses the value at the earlier time.
      this.#clockOffsetMs = 0;
      differences = this.#compareOutput();
    }
    this.#unstablePaths = new Set(differences);
    // Removing a current time that the schema reads would give the same output now, and another one later.
    const isRemovable = (fields: ChangedField[]): boolean => !fields.some(holdsRecentTime) || this.#isIgnored(fields);
    this.#removeStripped([...this.#removals.values()].filter(isRemovable));
    const withoutDefaults = toOptionalJson(this.#root.value, label, maxBytes);
    const json = this.#writeDefaults() ? toOptionalJson(this.#root.value, label, maxBytes) : withoutDefaults;
    const [unstablePath] = this.#unstablePaths;
    return { json, withoutDefaults, parsed: this.#parsed, isUnchanged: false, unstablePath };
  }

  #collectField(parent: Container, key: PropertyKey, outputValue: unknown, path: PropertyKey[], shape: string): void {
    this.#nodeCount++;
    const inputValue = getOwn(parent, key);
    if (inputValue === outputValue) return;
    const isArrayItem = Array.isArray(parent);
    const addToGroup = (groups: Map<string, ChangedField[]>): void => {
      const groupKey = `${shape} ${path.length} ${isArrayItem ? '' : String(key)}`;
      groups.getOrInsert(groupKey, []).push({ parent, key, path: formatPath(path), inputValue, outputValue });
    };
    if (inputValue === undefined) {
      if (!isArrayItem && key !== '__proto__') addToGroup(this.#additions);
      return;
    }
    if (outputValue === undefined && !isArrayItem && parent !== this.#root) addToGroup(this.#removals);
    if (!isContainer(inputValue)) {
      if (outputValue !== undefined) addToGroup(this.#replacements);
      return;
    }
    // After a transform has renamed or reshaped an object, any of its fields may be one that the schema strips.
    const isAligned = isContainer(outputValue) && Array.isArray(outputValue) === Array.isArray(inputValue);
    const output = isAligned ? outputValue : {};
    const [inputKeys, outputKeys] = [listKeys(inputValue), listKeys(output)];
    const childShape = Array.isArray(inputValue) ? shape : this.#getShapeId(`${inputKeys} ${outputKeys}`);
    for (const childKey of new Set([...inputKeys, ...outputKeys])) {
      this.#collectField(inputValue, childKey, getOwn(output, childKey), [...path, childKey], childShape);
    }
  }

  #getShapeId(keys: string): string {
    return this.#shapeIds.getOrInsert(keys, String(this.#shapeIds.size));
  }

  /** Bisects, since a transform may read a field and leave it out of the output. */
  #removeStripped(groups: ChangedField[][]): void {
    const fields = groups.flat();
    if (fields.length === 0 || this.#tryEdit(fields, () => undefined) || this.#remainingTrials <= 0) return;
    if (groups.length > 1) {
      const middle = groups.length >> 1;
      this.#removeStripped(groups.slice(0, middle));
      this.#removeStripped(groups.slice(middle));
    }
  }

  /** Writes the schema's defaults into the input. Returns whether it wrote any. */
  #writeDefaults(): boolean {
    const isUnstable = ({ path }: ChangedField): boolean => this.#unstablePaths.has(path);
    // A generated value can also replace a given one, as with `catch(generate)` or `value ?? generate()`.
    const replacements = [...this.#replacements.values()].map((fields) => fields.filter(isUnstable));
    let hasWritten = false;
    for (const fields of [...this.#additions.values(), ...replacements]) {
      if (fields.length === 0 || this.#remainingTrials <= 0) continue;
      // A field that a transform computes is not an input, and the schema would strip it.
      if (!fields.some(isUnstable) && this.#isIgnored(fields)) continue;
      const wasWritten = this.#tryEdit(fields, toInputValue) || this.#tryEdit(fields, toEpochValue);
      hasWritten ||= wasWritten;
    }
    return hasWritten;
  }

  #isIgnored(fields: ChangedField[]): boolean {
    for (const { parent, key } of fields) parent[key] = INVALID_VALUE;
    const differences = this.#compareOutput();
    restoreFields(fields);
    return differences?.length === this.#unstablePaths.size;
  }

  /** Keeps the edit if the output is as before, and no written field is unstable. */
  #tryEdit(fields: ChangedField[], getValue: (outputValue: unknown) => unknown): boolean {
    const writtenPaths = new Set<string>();
    for (const { parent, key, path, outputValue } of fields) {
      parent[key] = getValue(outputValue);
      if (parent[key] !== undefined) writtenPaths.add(path);
    }
    const isJson = fields.every(({ parent, key }) => parent[key] !== INVALID_VALUE);
    const differences = isJson ? this.#compareOutput() : undefined;
    if (differences?.every((path) => this.#unstablePaths.has(path) && !writtenPaths.has(path))) {
      this.#unstablePaths = new Set(differences);
      return true;
    }
    restoreFields(fields);
    return false;
  }

  /** Parses the edited input with a shifted clock. Returns the paths whose output differs, or `undefined` on failure. */
  #compareOutput(): string[] | undefined {
    this.#remainingTrials--;
    const input = cloneContainers(this.#root.value);
    const result = withClockOffset(this.#clockOffsetMs, () => tryParse(this.#schema, input));
    return result && listDifferences(this.#parsed, result.value);
  }
}

function holdsRecentTime({ inputValue }: ChangedField): boolean {
  return typeof inputValue === 'number' && Math.abs(Date.now() - inputValue) < -CLOCK_OFFSET_MS;
}

function restoreFields(fields: ChangedField[]): void {
  for (const { parent, key, inputValue } of fields) parent[key] = inputValue;
}

function toInputValue(outputValue: unknown): unknown {
  try {
    return toOptionalJson(outputValue instanceof Date ? outputValue.toISOString() : outputValue, 'A default');
  } catch {
    return INVALID_VALUE;
  }
}

function toEpochValue(outputValue: unknown): unknown {
  return outputValue instanceof Date ? toInputValue(outputValue.getTime()) : INVALID_VALUE;
}
