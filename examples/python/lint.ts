// Checks the Python with ruff, or fixes it with --write: node examples/python/lint.ts
import { spawnSync } from 'node:child_process';
import { createExampleEnvironment, PYTHON_EXAMPLE_DIRECTORY } from './venv.ts';

const python = await createExampleEnvironment();
const commands = process.argv.includes('--write')
  ? [['check', '--fix'], ['format']]
  : [['check'], ['format', '--diff']];
for (const command of commands) {
  const { status } = spawnSync(python, ['-m', 'ruff', ...command, '--no-cache'], {
    cwd: PYTHON_EXAMPLE_DIRECTORY,
    stdio: 'inherit',
  });
  if (status !== 0) process.exitCode = 1;
}
