import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Program } from '../../scripts/services/index.ts';
import { ROOT } from '../helpers/services.ts';

// An unused `@ts-expect-error` is itself an error, so this fails when a mistake in test/types compiles.
test('correct usage compiles without casts, and mistakes are compile errors', async () => {
  const tsc = new Program(join(ROOT, 'node_modules/.bin/tsc'), ['-p', 'test/types'], { cwd: ROOT });
  const status = await tsc.exited;
  expect(tsc.output).toBe('');
  expect(status).toBe(0);
});
