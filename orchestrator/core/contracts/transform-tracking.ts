import {
  type AppliedTransform,
  assertTransformedOnce,
  type FieldTransform,
  listScalars,
  listTransforms,
} from '../../../shared/protocol/applied-transforms.ts';
import { formatFieldPattern } from '../../../shared/protocol/schema-probes.ts';
import type { StoredForm } from '../../../shared/protocol/stored-form.ts';
import { isContainer, listKeys } from '../../../shared/util/json-diff.ts';
import type { Schema } from '../../../shared/util/validation.ts';
import type { SagaRecord } from '../record.ts';

// A machine reads values after their schemas' transforms, and a step's schema transforms what the machine passes on.
// The record keeps an example of each transform that the machine has read, so that a second application is refused.

const MAX_APPLIED_TRANSFORMS = 32;
const MAX_EXAMPLE_CHARS = 200;

/** Records each of the `transforms` when the machine reads a property of `value` that may hold its result. */
export function trackTransforms(
  record: SagaRecord,
  source: string,
  transforms: readonly FieldTransform[],
  value: unknown,
): void {
  if (transforms.length === 0) return;
  const filterByType = (part: unknown): FieldTransform[] => {
    const types = new Set(listScalars(part).map((scalar) => typeof scalar));
    return transforms.filter(({ output }) => types.has(typeof output));
  };
  if (!isContainer(value)) {
    recordTransforms(record, source, filterByType(value));
    return;
  }
  for (const key of listKeys(value)) {
    const property = value[key];
    // The result of a transform whose key is missing from `value` may be under any key.
    const reachable = filterByType(property).filter(
      ({ path: [firstKey] }) => firstKey === key || typeof firstKey !== 'string' || !Object.hasOwn(value, firstKey),
    );
    if (reachable.length === 0) continue;
    const set = (newValue: unknown): void => {
      Reflect.defineProperty(value, key, { value: newValue, writable: true });
    };
    const get = (): unknown => {
      recordTransforms(record, source, reachable);
      set(property);
      return property;
    };
    if (!Reflect.defineProperty(value, key, { get, set })) recordTransforms(record, source, reachable);
  }
}

/** As `trackTransforms`, for a value whose reads cannot be observed. `source` names the value. */
export function recordTransforms(record: SagaRecord, source: string, transforms: readonly FieldTransform[]): void {
  for (const { path, input, output } of transforms) {
    const recorded: readonly AppliedTransform[] = record.appliedTransforms ?? [];
    if (recorded.length >= MAX_APPLIED_TRANSFORMS || `${input}${output}`.length > MAX_EXAMPLE_CHARS) continue;
    const fieldSource = `${formatFieldPattern(path)} of ${source}`;
    if (
      recorded.some(
        (transform) => transform.source === fieldSource || (transform.input === input && transform.output === output),
      )
    )
      continue;
    record.appliedTransforms = [...recorded, { source: fieldSource, input, output }];
  }
}

/** Throws `invalid_input` if `schema` has a transform whose result the machine has read, and that is unsafe to repeat. */
export function assertNoRepeatedTransform(record: SagaRecord, schema: Schema, form: StoredForm, label: string): void {
  if (!record.appliedTransforms) return;
  const transforms = listTransforms(schema, form.json, form.parsed);
  assertTransformedOnce(transforms, record.appliedTransforms, label, 'invalid_input');
}
