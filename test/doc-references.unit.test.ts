import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './helpers/services.ts';

test('every test that the reliability page cites exists under the cited title', () => {
  const readRepositoryFile = (path) => readFileSync(join(ROOT, path), 'utf8');
  const citations = [
    ...readRepositoryFile('docs/reliability.md').matchAll(/\[([^\]]+)\]\(\.\.\/(test\/[^)]+\.test\.ts)\)/g),
  ];
  expect(citations.length).toBeGreaterThan(50);
  expect(
    citations.filter(([, title, file]) => !readRepositoryFile(file).includes(title)).map(([link]) => link),
  ).toEqual([]);
});
