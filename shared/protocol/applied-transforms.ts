import { SagaboxError } from '../util/errors.ts';
import { isSameJson, type Json } from '../util/json.ts';
import { cloneContainers, getOwn, isContainer, listDifferences, listKeys } from '../util/json-diff.ts';
import type { Schema } from '../util/validation.ts';
import { formatPath } from '../util/validation-context.ts';
import { formatFieldPattern, getAtPath, listAbsentFields, type Path, setAtPaths, tryParse } from './schema-probes.ts';

// Detects two schemas that share a transform which is unsafe to repeat, such as euros to cents. Each field is parsed
// with fixed probe values, so the result depends neither on the amounts in a value nor on the schema library.

export type Scalar = string | number | boolean;

/** An example of a schema's transform of a field that application code then read. Stored in saga records. */
export interface AppliedTransform {
  /** The field, such as `amount of the input of saga "order"`. */
  source: string;
  input: Scalar;
  output: Scalar;
}

/** An example of what a schema does to the input field at `path`. */
export interface FieldTransform {
  path: Path;
  input: Scalar;
  output: Scalar;
  /** The outputs that depend on the field when its value is `input`. Empty if the schema refuses `input`. */
  apply(input: Scalar): Scalar[];
}

type ProbePair = readonly [probe: Scalar, baseline: Scalar];

/** The first pair that a field accepts is used. The later pairs are for fields with bounds. */
const NUMBER_PROBES: readonly ProbePair[] = [
  [12, 17],
  [1200, 1700],
  [2, 3],
  [0.25, 0.75],
  [-12, -17],
];
const STRING_PROBES: readonly ProbePair[] = [
  ['a &%1', 'b &%2'],
  ['12', '17'],
  ['12.00', '17.00'],
];
const BOOLEAN_PROBES: readonly ProbePair[] = [[true, false]];
const MAX_PROBED_FIELDS = 128;

function isScalar(value: unknown): value is Scalar {
  return typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value);
}

export function listScalars(value: unknown): Scalar[] {
  if (isContainer(value)) return listKeys(value).flatMap((key) => listScalars(value[key]));
  return isScalar(value) ? [value] : [];
}

function hasZero(json: unknown): boolean {
  return json === 0 || (typeof json === 'object' && json !== null && Object.values(json).some(hasZero));
}

/** The transforms of `schema` on the fields of `json` and on its defaults. `parsed` is the output for `json`. */
export function listTransforms(schema: Schema, json: unknown, parsed: unknown): FieldTransform[] {
  if (isSameJson(json as Json, parsed) && !hasZero(json)) return [];
  const isChanged = listDifferences(json, parsed).length > 0;
  let sample = json;
  if (isChanged) {
    const withDefaults = addDefaultContainers(json, parsed);
    if (tryParse(schema, cloneContainers(withDefaults))) sample = withDefaults;
  }
  const pathsByPattern = new Map<string, Path>();
  const addPath = (path: Path): void => void pathsByPattern.set(formatFieldPattern(path), path);
  const currentPath: PropertyKey[] = [];
  const visit = (input: unknown, original: unknown, output: unknown): void => {
    // Scaling leaves 0 unchanged.
    if (isScalar(input) && (original !== output || input === 0)) addPath([...currentPath]);
    if (!isContainer(input)) return;
    for (const key of listKeys(input)) {
      currentPath.push(key);
      visit(input[key], getOwn(original, key), getOwn(output, key));
      currentPath.pop();
    }
  };
  visit(sample, json, parsed);
  if (isChanged) for (const path of listAbsentFields(schema, sample)) addPath(path);
  return [...pathsByPattern.values()]
    .slice(0, MAX_PROBED_FIELDS)
    .flatMap((path) => probeField(schema, sample, path, getAtPath(parsed, path)) ?? []);
}

/** `input`, with the objects and arrays that only `output` has. */
function addDefaultContainers(input: unknown, output: unknown): unknown {
  if (!isContainer(output)) return input;
  if (input === undefined) return output;
  if (!isContainer(input)) return input;
  if (Array.isArray(input)) return input.map((item, index) => addDefaultContainers(item, getOwn(output, index)));
  const keys = new Set([...listKeys(input), ...listKeys(output)]);
  return Object.fromEntries([...keys].map((key) => [key, addDefaultContainers(getOwn(input, key), output[key])]));
}

function listProbes(value: unknown): readonly ProbePair[] {
  if (typeof value === 'number') return NUMBER_PROBES;
  if (typeof value === 'boolean') return BOOLEAN_PROBES;
  return typeof value === 'string' ? STRING_PROBES : [...NUMBER_PROBES, ...STRING_PROBES, ...BOOLEAN_PROBES];
}

/** Returns `undefined` if the field at `path` reaches the output unchanged, or as a value that is not a scalar. */
function probeField(schema: Schema, sample: unknown, path: Path, parsedValue: unknown): FieldTransform | undefined {
  const parseWith = (input: Scalar): { value: unknown } | undefined =>
    tryParse(schema, setAtPaths(sample, [path], input));
  const sampleValue = getAtPath(sample, path);
  for (const [input, baseline] of listProbes(sampleValue)) {
    const baselineResult = parseWith(baseline);
    if (!baselineResult) continue;
    const baselineScalars = listScalars(baselineResult.value);
    // Outputs are compared as multisets, since a transform may rename, filter or sort.
    const apply = (value: Scalar): Scalar[] => {
      const result = parseWith(value);
      if (!result) return [];
      const changed = subtractScalars(listScalars(result.value), baselineScalars);
      const aligned = getAtPath(result.value, path);
      return changed.length === 0 && isScalar(aligned) ? [aligned] : changed;
    };
    const outputs = apply(input);
    if (outputs.includes(input)) return undefined;
    const aligned = getAtPath(parseWith(input)?.value, path);
    const output = outputs.find((candidate) => candidate === aligned) ?? outputs[0];
    if (output !== undefined) return { path, input, output, apply };
  }
  // A format, or a refinement over several fields, refuses every probe.
  if (!isScalar(sampleValue) || !isScalar(parsedValue) || sampleValue === parsedValue) return undefined;
  const apply = (value: Scalar): Scalar[] => listScalars(getAtPath(parseWith(value)?.value, path));
  return { path, input: sampleValue, output: parsedValue, apply };
}

function subtractScalars(scalars: readonly Scalar[], subtracted: readonly Scalar[]): Scalar[] {
  const groups = Map.groupBy(subtracted, (scalar) => scalar);
  return scalars.filter((scalar) => groups.get(scalar)?.pop() === undefined);
}

/** `NaN` unless the transform scales a number by more than rounding could. */
function getScaleFactor({ input, output }: FieldTransform | AppliedTransform): number {
  const factor = typeof output === 'boolean' ? Number.NaN : Number(output) / Number(input);
  return factor !== 0 && (factor > 2 || factor < 0.5) ? factor : Number.NaN;
}

/** Whether the schema would change the transform's own output again, unlike `trim`. */
function isUnsafeToRepeat(transform: FieldTransform): boolean {
  const outputs = transform.apply(transform.output);
  if (outputs.length > 0) return !outputs.includes(transform.output);
  // A bound that refuses this output may accept a smaller one.
  return typeof transform.input === typeof transform.output && !Number.isNaN(getScaleFactor(transform));
}

function isSameTransform(transform: FieldTransform, applied: AppliedTransform): boolean {
  const hasSameFactor = Math.abs(getScaleFactor(transform) / getScaleFactor(applied) - 1) < 0.01;
  return hasSameFactor || transform.apply(applied.input).includes(applied.output);
}

/** Throws `code` if one of the `transforms` is unsafe to repeat and is among the `applied` ones. */
export function assertTransformedOnce(
  transforms: readonly FieldTransform[],
  applied: readonly AppliedTransform[],
  label: string,
  code: string,
): void {
  if (applied.length === 0) return;
  for (const transform of transforms.filter(isUnsafeToRepeat)) {
    const match = applied.find((candidate) => isSameTransform(transform, candidate));
    if (!match) continue;
    const path = formatPath([...transform.path]);
    const message = `has the transform that was already applied to ${match.source}. Keep the transform in only one of the two schemas`;
    throw new SagaboxError(code, `${label} could be transformed twice: ${path || 'the value'} ${message}.`, {
      issues: [{ path, message }],
    });
  }
}
