import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { copyJson, toJson } from '../../../shared/util/json.ts';

function listContainers(value) {
  return typeof value === 'object' && value !== null ? [value, ...Object.values(value).flatMap(listContainers)] : [];
}

test('copyJson returns the same copy as toJson, and shares no container with the original', () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, true, 0, -0, 1.5, '', 'text'),
      fc.array(tie('value'), { maxLength: 4 }),
      fc
        .array(
          fc.tuple(
            fc.constantFrom('a', 'b', '1', '__proto__', 'constructor'),
            fc.option(tie('value'), { nil: undefined }),
          ),
        )
        .map((entries) => Object.fromEntries(entries)),
    ),
  }));
  fc.assert(
    fc.property(value, (original) => {
      const copy = copyJson(original);
      const expected = toJson(original, 'The value');
      expect(copy).toEqual(expected);
      expect(listContainers(copy).map(Object.keys)).toEqual(listContainers(expected).map(Object.keys));
      const originalContainers = new Set(listContainers(original));
      expect(listContainers(copy).some((container) => originalContainers.has(container))).toBe(false);
    }),
    { seed: 1, numRuns: 300 },
  );
});
