import type { SagaRecord } from '../core/record.ts';

/** The fields of history entries that hold only Sagabox's own words, and names. Any other can hold users' data. */
export const PLAIN_ENTRY_FIELDS: ReadonlySet<string> = new Set([
  ...['at', 'type', 'stepId', 'step', 'participant', 'state', 'cause', 'kind', 'attempt', 'outcome'],
  ...['name', 'from', 'to', 'action', 'by', 'force', 'remaining', 'ancestorId'],
]);

/** Users' data only, so that a sensitive name such as `state` does not match the record's own fields. */
export function getRecordPayloads({ input, machine, failure, steps, queue, timers }: SagaRecord): unknown[] {
  return [
    [input, machine?.context, machine?.output, failure?.details],
    steps.map((step) => [step.input, step.output, step.error?.details]),
    [...queue, ...timers].map((each) => 'event' in each && each.event),
  ];
}

/** The value of every field that can hold users' data, whatever the entry's type. */
export function getEntryPayloads(entry: object): unknown[] {
  return Object.entries(entry).map(([name, value]) => {
    if (PLAIN_ENTRY_FIELDS.has(name)) return undefined;
    return name === 'error' || name === 'failure' ? value?.details : value;
  });
}
