import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { createPythonEnvironment } from '../../scripts/services/python.ts';

export const PYTHON_EXAMPLE_DIRECTORY: string = fileURLToPath(new URL('.', import.meta.url));

/** Returns the path of a Python interpreter that has this example's dependencies and ruff. */
export function createExampleEnvironment(): Promise<string> {
  return createPythonEnvironment([
    ...readFileSync(`${PYTHON_EXAMPLE_DIRECTORY}requirements.txt`, 'utf8').trim().split(/\s+/),
    'ruff==0.17.8',
  ]);
}
