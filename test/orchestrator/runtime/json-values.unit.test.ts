import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatTimestamp } from '../../../shared/util/format-timestamp.ts';
import { isSameJson, toJson } from '../../../shared/util/json.ts';

test('two values are the same if and only if their JSON text is', () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(null, 0, '0'),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom('a', 'b', '0'), tie('value'), { noNullPrototype: true }),
    ),
  }));
  const isConsistent = (a, b) =>
    isSameJson(a, structuredClone(a)) && isSameJson(a, b) === (JSON.stringify(a) === JSON.stringify(b));
  fc.assert(fc.property(value, value, isConsistent), { seed: 1, numRuns: 5000 });
  expect(isSameJson({}, new Date(0))).toBe(false);
});

test('formatTimestamp agrees with toISOString', () => {
  const isConsistent = (from, offsets) =>
    offsets.every((ms) => formatTimestamp(from + ms) === new Date(from + ms).toISOString());
  const starts = fc.integer({ min: 0, max: Date.UTC(9999, 11, 30) });
  fc.assert(fc.property(starts, fc.array(fc.integer({ min: 0, max: 2000 })), isConsistent), { seed: 1 });
});

test('any value is either refused or survives JSON unchanged', () => {
  const anything = fc.anything({
    withDate: true,
    withBigInt: true,
    withMap: true,
    withTypedArray: true,
    withBoxedValues: true,
    stringUnit: 'binary',
  });
  let acceptedCount = 0;
  fc.assert(
    fc.property(anything, (value) => {
      let json;
      try {
        json = toJson(value, 'The value');
      } catch (error) {
        expect(error.code).toBe('invalid_value');
        return;
      }
      acceptedCount++;
      expect(JSON.parse(JSON.stringify(json))).toStrictEqual(json);
      expect(JSON.stringify(json)).toBe(JSON.stringify(value));
    }),
    { seed: 7, numRuns: 2000 },
  );
  expect(acceptedCount).toBeGreaterThan(200);
});
