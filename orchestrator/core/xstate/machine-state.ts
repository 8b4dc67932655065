import type { StateValue } from 'xstate';
import { isSameJson, type Json, toJson } from '../../../shared/util/json.ts';
import { type Annotation, listAnnotations, restoreValue } from './value-annotations.ts';

export const MAX_CONTEXT_BYTES: number = 4 * 1024 * 1024;
const MAX_ANNOTATION_BYTES = 4 * MAX_CONTEXT_BYTES;

/** The stored form of an XState snapshot. */
export interface MachineState {
  value: StateValue;
  context: Json;
  contextAnnotations?: Annotation[] | undefined;
  /** The ids of the recorded states, by the id of their history state. */
  history?: Record<string, string[]> | undefined;
  /** Indexes into `Configuration.nodes`, in order of entry. Stored only if `always` transitions depend on the order. */
  entryOrder?: number[] | undefined;
  /** The tag of the top-level final state, once one is reached. */
  ending?: 'complete' | 'compensate' | undefined;
  output?: Json | undefined;
  outputAnnotations?: Annotation[] | undefined;
}

/** Returns the stored form of `value`. An equal context reuses `previous`, so that the store does not rewrite it. */
export function serializeContext(
  value: unknown,
  label: string,
  previous?: Json,
): Pick<MachineState, 'context' | 'contextAnnotations'> {
  const isUnchanged = previous !== undefined && isSameJson(previous, value);
  const context = isUnchanged ? previous : toJson(value, label, MAX_CONTEXT_BYTES);
  const contextAnnotations = listAnnotations(value);
  if (!contextAnnotations) return { context, contextAnnotations };
  toJson(contextAnnotations, label, MAX_ANNOTATION_BYTES);
  return { context: previous !== undefined && isSameJson(previous, context) ? previous : context, contextAnnotations };
}

/** Returns a copy of the context, including the details that JSON omits. */
export function restoreContext(state: MachineState): unknown {
  return restoreValue(state.context, state.contextAnnotations);
}

/** Returns a copy of the output, including the details that JSON omits. */
export function restoreOutput(state: MachineState): unknown {
  return restoreValue(state.output, state.outputAnnotations);
}
