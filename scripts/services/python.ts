import { join } from 'node:path';
import { getCachedDirectory, hashCacheKey } from './cache.ts';
import { runProgram } from './process.ts';

const PYTHON_INSTALL_HINT = 'Python 3.15 or later (https://www.python.org)';

/** Returns the interpreter of a cached venv that has `requirements`, such as `confluent-kafka==2.12.0`. */
export async function createPythonEnvironment(requirements: string[]): Promise<string> {
  const version = await runProgram('python3', ['--version'], { install: PYTHON_INSTALL_HINT });
  const cacheKey = [version, ...requirements.toSorted()].join('\n');
  // The venv is moved after it is built. Its interpreter still works then, but its scripts do not.
  const directory = await getCachedDirectory(`python-${hashCacheKey(cacheKey)}`, async (buildDirectory) => {
    const venv = join(buildDirectory, 'venv');
    await runProgram('python3', ['-m', 'venv', venv], { install: PYTHON_INSTALL_HINT });
    const pipArgs = ['-m', 'pip', 'install', '--quiet', '--disable-pip-version-check', '--only-binary=:all:'];
    await runProgram(join(venv, 'bin', 'python'), [...pipArgs, ...requirements]);
    return venv;
  });
  return join(directory, 'bin', 'python');
}
