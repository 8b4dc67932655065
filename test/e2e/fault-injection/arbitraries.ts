import * as fc from 'fast-check';

const EDGE_CASE_STRINGS = [
  '',
  ' ',
  '\0',
  'a\0b',
  '\ud800',
  '\ufeffa',
  "'; --",
  '%',
  '\\',
  '__proto__',
  'constructor',
  '-1',
  '1e99',
];

export const unusualString = fc.oneof(
  fc.constantFrom(...EDGE_CASE_STRINGS, 'x'.repeat(201), 'é'.repeat(5000)),
  fc.string({ unit: 'binary', maxLength: 20 }),
);

export const unusualJson = fc.oneof(
  unusualString,
  fc.constantFrom(null, true, -1, 0, 0.5, 2 ** 31, 2 ** 53, 1e308, [], {}),
  fc.jsonValue({ maxDepth: 2 }),
);

/** Generates copies of `validObject` in which one or two fields are removed, added or set to one of `values`. */
export function mutateFields(validObject, values = unusualJson) {
  const field = fc.oneof(
    { weight: 5, arbitrary: fc.constantFrom(...Object.keys(validObject), 'other') },
    unusualString,
  );
  const change = fc.tuple(field, fc.option(values, { nil: undefined }));
  return fc
    .array(change, { minLength: 1, maxLength: 2 })
    .map((changes) => ({ ...validObject, ...Object.fromEntries(changes) }));
}
