import { cloneContainers, listDifferences } from '../util/json-diff.ts';
import type { Schema } from '../util/validation.ts';
import { formatFieldPattern, listAbsentFields, type Path, setAtPaths, tryParse } from './schema-probes.ts';

// `default(Date.now)` captures the function, so `withClockOffset` has no effect on that default.

const MAX_PROBED_FIELDS = 64;
const MAX_ATTEMPTS = 8;

/** The absent fields of `input` that default to `Date.now()`. `offsetMs` must change every part of a date and time. */
export function listClockDefaults(schema: Schema, input: unknown, offsetMs: number): Path[] {
  const pathsByPattern = Map.groupBy(listAbsentFields(schema, input), formatFieldPattern);
  return [...pathsByPattern.values()]
    .slice(0, MAX_PROBED_FIELDS)
    .filter((paths) => defaultsToClock(schema, input, paths[0] as Path, offsetMs))
    .flat();
}

/** Whether the outputs that depend on the field at `path` are the same for the current time as for no value. */
function defaultsToClock(schema: Schema, input: unknown, path: Path, offsetMs: number): boolean {
  const parseWithTime = (time: number): { value: unknown } | undefined =>
    tryParse(schema, setAtPaths(input, [path], time));
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const copy = cloneContainers(input);
    const startTime = Date.now();
    const defaulted = tryParse(schema, copy);
    const endTime = Date.now();
    const current = parseWithTime(startTime);
    if (!defaulted || !current) return false;
    const listChanges = (other: { value: unknown } | undefined): string[] =>
      listDifferences(current.value, (other ?? current).value);
    const shifted = parseWithTime(startTime + offsetMs) ?? parseWithTime(startTime - 1001);
    // Other generated fields differ between any two parses.
    const changedPaths = new Set(listChanges(shifted));
    const dependentPaths = changedPaths.difference(new Set(listChanges(parseWithTime(startTime))));
    if (dependentPaths.size === 0) return false;
    if (!dependentPaths.isSubsetOf(new Set(listChanges(defaulted)))) return true;
    // A mismatch is conclusive only if the clock did not advance during the parse.
    if (startTime === endTime) return false;
  }
  return false;
}
