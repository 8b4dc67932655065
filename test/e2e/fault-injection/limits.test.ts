import { expect, test } from 'vitest';
import { createTestDatabase } from '../../helpers/database.ts';
import { launchTestScript } from '../../helpers/services.ts';

test('input far over the size and depth limits is refused, in a process with a heap of 128 MB', async () => {
  const { url } = await createTestDatabase();
  const env = { NODE_OPTIONS: '--max-old-space-size=128' };
  const output = await launchTestScript(new URL('heap-limit-process.ts', import.meta.url), {
    args: [url],
    env,
  }).waitForSuccess();
  const { errorCodes, decompressionResults, peakMb } = JSON.parse(output.trim().split('\n').at(-1));
  const expectedCodes = { deep: 'invalid_value', doubling: 'too_large', long: 'too_large', circular: 'invalid_value' };
  expect(errorCodes).toEqual({ startSaga: expectedCodes, publish: expectedCodes, append: expectedCodes });
  expect(decompressionResults).toEqual(['refused', 'refused']);
  // Buffers are allocated outside the heap, so the heap limit does not cover them.
  expect(peakMb).toBeLessThan(600);
});
