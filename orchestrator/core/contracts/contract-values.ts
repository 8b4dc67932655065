import { listTransforms } from '../../../shared/protocol/applied-transforms.ts';
import { upgradeOutput } from '../../../shared/protocol/command-versions.ts';
import { FAILURE_CODES } from '../../../shared/protocol/commands.ts';
import type { Failure, Reply } from '../../../shared/protocol/requests-and-replies.ts';
import { tryParse } from '../../../shared/protocol/schema-probes.ts';
import { toStoredForm } from '../../../shared/protocol/stored-form.ts';
import { hasCode, SagaboxError } from '../../../shared/util/errors.ts';
import { copyJson, type Json, toOptionalJson } from '../../../shared/util/json.ts';
import { getOwn, isContainer } from '../../../shared/util/json-diff.ts';
import { parseWithSchema, type Schema } from '../../../shared/util/validation.ts';
import type { Saga } from '../../definition/saga.ts';
import type { StepDefinition } from '../../definition/step.ts';
import type { Draft } from '../draft.ts';
import { isAwaitingReply, type SagaEvent, type Step } from '../record.ts';
import type { Annotation } from '../xstate/value-annotations.ts';
import { ContractMismatchError } from './contract-wait.ts';
import { recordTransforms, trackTransforms } from './transform-tracking.ts';

// Applies a saga's schemas to the replies and signals that it receives.

const MAX_LAST_SIGNAL_CHARS = 2000;

export function findStepDefinition(
  saga: Saga | undefined,
  { participant, command }: Pick<Step, 'participant' | 'command'>,
): StepDefinition | undefined {
  return saga?.steps.find((definition) => definition.participant === participant && definition.command === command);
}

/**
 * Returns the reply in its stored form. A `validated` value is kept unchanged, because a newer contract may have more
 * fields than this replica's. Any other value loses the fields that this replica's schema strips.
 */
export function normalizeReply(draft: Draft, step: Step | undefined, reply: Reply): Reply {
  if (!step || (reply.outcome !== 'succeeded' && reply.outcome !== 'failed')) return reply;
  // A success is also accepted after the step has timed out or been resolved as failed.
  const isFirstSuccess = reply.outcome === 'succeeded' && step.order === undefined;
  if ((isAwaitingReply(step) || isFirstSuccess) && reply.kind !== 'undo' && step.replyValidated !== reply.validated)
    draft.editStep(step).replyValidated = reply.validated;
  if (isFirstSuccess && step.outputVersion !== reply.outputVersion)
    draft.editStep(step).outputVersion = reply.outputVersion;
  const contract = reply.validated ? undefined : findStepDefinition(draft.definition, step)?.contract;
  if (!contract) return reply;
  if (reply.outcome === 'succeeded') {
    // An upgrade may read a field that the current schema strips.
    if ((reply.outputVersion ?? 1) !== contract.version) return reply;
    return { ...reply, output: stripIfValid(contract.output, reply.output) };
  }
  const { code, details } = reply.error;
  const schema = getOwn(contract.rejections, code) as Schema | undefined;
  return schema ? { ...reply, error: { code, details: stripIfValid(schema, details) } } : reply;
}

/** Removes the fields that `schema` strips. A value that fails `schema` is returned as it is. */
export function stripIfValid(schema: Schema, json: Json | undefined): Json | undefined {
  try {
    return toStoredForm(schema, json, 'The reply').withoutDefaults;
  } catch {
    // `readOutput` or `checkFailure` validates the value again when the machine reads it.
    return json;
  }
}

/**
 * Parses a step's output for the machine. Throws `ContractMismatchError` if the participant's schema accepted the
 * output and this replica's does not, and `invalid_input` if no schema accepted it.
 */
export function readOutput(draft: Draft, step: Step, definition: StepDefinition | undefined): unknown {
  const output = copyJson(step.output);
  if (definition?.child) {
    // A child's output has no schema, and may hold the child's transformed input.
    const input = tryParse(definition.child.input, copyJson(step.input));
    const transforms = input ? listTransforms(definition.child.input, step.input, input.value) : [];
    trackTransforms(draft.record, `the input of saga "${step.command}"`, transforms, output);
  }
  const contract = definition?.contract;
  if (!contract) return output;
  try {
    const upgraded = upgradeOutput(contract, step.output, step.outputVersion);
    const json = upgraded === step.output ? output : copyJson(upgraded);
    const parsed = parseWithSchema(contract.output, json, `The output of step "${step.name}"`);
    const transforms = listTransforms(contract.output, upgraded, parsed);
    trackTransforms(draft.record, `the output of step "${step.name}"`, transforms, parsed);
    return parsed;
  } catch (error) {
    const isMismatch = step.replyValidated || (step.outputVersion ?? 1) > contract.version;
    throw isMismatch || hasCode(error, 'upgrade_failed') ? new ContractMismatchError(error, step) : error;
  }
}

/** Call before the machine receives the failure. Throws `ContractMismatchError` for another version's rejection. */
export function checkFailure(draft: Draft, step: Step, { code, details }: Failure): void {
  const rejections = findStepDefinition(draft.saga, step)?.contract?.rejections ?? {};
  // A command that declares no rejections can reject with any code.
  if (Object.keys(rejections).length === 0 || FAILURE_CODES.some((builtInCode) => builtInCode === code)) return;
  const name = `rejection "${code}" of step "${step.name}"`;
  try {
    const schema = getOwn(rejections, code) as Schema | undefined;
    if (!schema) throw new SagaboxError('invalid_input', `The ${name} is not declared in this replica's contract.`);
    const parsed = parseWithSchema(schema, copyJson(details), `The ${name}`);
    recordTransforms(draft.record, `the ${name}`, listTransforms(schema, details, parsed));
  } catch (error) {
    if (step.replyValidated) throw new ContractMismatchError(error, step);
  }
}

/** Returns the stored form of `signal`, with defaults and without stripped fields. Throws if it fails its schema. */
export function toStoredSignal(saga: Saga, signal: unknown): SagaEvent {
  if (!isContainer(signal) || typeof signal.type !== 'string' || !Object.hasOwn(saga.signals, signal.type)) {
    // The caller reports a malformed or undeclared signal, with a more specific error.
    return toOptionalJson(signal, 'The signal') as SagaEvent;
  }
  const { type, ...fields } = signal as { type: string };
  return withSignalFields((includesType) => {
    const { json } = toStoredForm(saga.signals[type] as Schema, includesType ? signal : fields, `Signal "${type}"`);
    return { type, ...(json as object) };
  });
}

/** Calls `parseFields` for a signal's fields without `type`, and again with `type` if the schema requires it. */
export function withSignalFields<T>(parseFields: (includesType: boolean) => T): T {
  try {
    return parseFields(false);
  } catch (error) {
    // A schema of the whole event requires `type`, which a strict schema of the other fields would reject.
    if (error instanceof SagaboxError && error.issues.some(({ path }) => path === 'type')) return parseFields(true);
    throw error;
  }
}

/** Tracks the transforms in `parsed`, the schema's output for `event`, and records `event` in `lastSignals`. */
export function trackSignal(draft: Draft, event: SagaEvent, parsed: object): void {
  const schema = getOwn(draft.saga.signals, event.type) as Schema | undefined;
  const { type, ...fields } = event;
  if (schema) {
    // Only a schema of the whole event accepts `type`.
    const json = tryParse(schema, copyJson(fields as Json)) ? fields : event;
    const { type: _type, ...parsedFields } = parsed as SagaEvent;
    const transforms = listTransforms(schema, json, json === event ? parsed : parsedFields);
    trackTransforms(draft.record, `signal "${type}"`, transforms, parsed);
  }
  if (Object.keys(event).length === 1 || JSON.stringify(event).length > MAX_LAST_SIGNAL_CHARS) return;
  draft.record.lastSignals = { ...draft.record.lastSignals, [event.type]: event };
}

/** Drops the `annotations` of an original value that would overwrite a part of its stored form `json`. */
export function filterAnnotations(
  annotations: readonly Annotation[] | undefined,
  json: Json | undefined,
): Annotation[] | undefined {
  const getAtPath = (path: readonly PropertyKey[]): unknown => path.reduce<unknown>(getOwn, json);
  return annotations?.flatMap((annotation): Annotation[] => {
    const value = getAtPath(annotation.path);
    if (annotation.type === 'alias')
      return JSON.stringify(value) === JSON.stringify(getAtPath(annotation.target)) ? [annotation] : [];
    if (annotation.type !== 'undefined') return [annotation];
    return [{ ...annotation, keys: annotation.keys.filter(([, key]) => getOwn(value, key) === undefined) }];
  });
}

/** Throws `ContractMismatchError` if the saga holds a value that another replica accepted and this one rejects. */
export function assertContractsMatch({ record, saga, steps }: Draft): void {
  try {
    parseWithSchema(saga.input, copyJson(record.input), `The input of saga "${saga.name}"`);
    for (const event of Object.values(record.lastSignals ?? {})) toStoredSignal(saga, event);
    for (const step of steps) {
      const contract = step.status === 'succeeded' ? findStepDefinition(saga, step)?.contract : undefined;
      if (!contract || !step.replyValidated || step.outputOmitted) continue;
      const output = upgradeOutput(contract, step.output, step.outputVersion);
      parseWithSchema(contract.output, copyJson(output), `The output of step "${step.name}"`);
    }
  } catch (error) {
    throw new ContractMismatchError(error);
  }
}
