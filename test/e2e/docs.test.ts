import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { runProgram } from '../../scripts/services/index.ts';
import { createTestDatabase } from '../helpers/database.ts';
import { extractProgram } from '../helpers/doc-snippets.ts';
import { createTestDirectory, launchTestScript, ROOT } from '../helpers/services.ts';

const manualFiles = readdirSync(join(ROOT, 'docs'), { recursive: true }).filter((name) => name.endsWith('.md'));
const pages = ['README.md', ...manualFiles.map((name) => `docs/${name}`)];

const pagesWithCode = pages.filter((page) => extractProgram(page).trim());

/** Writes the code of `pageNames` to files inside this package, where `sagabox` and the dependencies resolve. */
function createProject(pageNames) {
  const parent = join(ROOT, '.sagabox');
  mkdirSync(parent, { recursive: true });
  const directory = createTestDirectory(parent);
  const files = pageNames.map((page) => join(directory, `${page.replaceAll('/', '-')}.mts`));
  for (const [index, file] of files.entries()) writeFileSync(file, extractProgram(pageNames[index]));
  return { directory, files };
}

test("the manual's code compiles", async () => {
  const { directory, files } = createProject(pagesWithCode);
  const compilerOptions = { noUncheckedIndexedAccess: false, noImplicitReturns: false, listFiles: true };
  const tsconfig = { extends: join(ROOT, 'tsconfig.json'), compilerOptions, include: ['*.mts'] };
  writeFileSync(join(directory, 'tsconfig.json'), JSON.stringify(tsconfig));
  const compilerOutput = await runProgram(join(ROOT, 'node_modules/.bin/tsc'), ['-p', '.'], { cwd: directory });
  expect(files.filter((file) => !compilerOutput.includes(basename(file)))).toEqual([]);
});

test.for(pagesWithCode)('the code in %s runs', async (page) => {
  const { directory, files } = createProject([page]);
  const program = launchTestScript(files[0], {
    cwd: directory,
    env: { DATABASE_URL: (await createTestDatabase()).url },
  });
  await expect.poll(() => (program.running ? `still running:\n${program.output}` : ''), { timeout: 45_000 }).toBe('');
  await program.waitForSuccess();
});

test('every link within the manual points to an existing file', () => {
  const brokenLinks = pages.flatMap((page) =>
    [
      ...readFileSync(join(ROOT, page), 'utf8')
        .replaceAll(/```.*?```|`.*?`/gs, '')
        .matchAll(/\]\((?!\w+:|#)([^)#\s]+)/g),
    ]
      .filter(([, target]) => !existsSync(join(ROOT, dirname(page), target)))
      .map(([, target]) => `${page}: ${target}`),
  );
  expect(brokenLinks).toEqual([]);
});
