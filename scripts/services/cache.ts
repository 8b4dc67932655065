import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rename } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { createTempDirectory } from './process.ts';

export const CACHE_DIRECTORY: string = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'sagabox');

export const hashCacheKey = (key: string): string => createHash('sha256').update(key).digest('hex').slice(0, 10);

/**
 * Returns the path of the cache entry `name`. On a cache miss, `build` runs in a temporary directory and returns the
 * directory that becomes the entry.
 */
export async function getCachedDirectory(
  name: string,
  build: (buildDirectory: string) => Promise<string>,
): Promise<string> {
  const directory = join(CACHE_DIRECTORY, name);
  if (existsSync(directory)) return directory;

  await mkdir(CACHE_DIRECTORY, { recursive: true });
  const buildDirectory = createTempDirectory('build', CACHE_DIRECTORY);
  try {
    // The rename is atomic. It fails if a concurrent process has created the same entry, which is equally usable.
    await rename(await build(buildDirectory.path), directory).catch((error: unknown) => {
      if (!existsSync(directory)) throw error;
    });
    return directory;
  } finally {
    buildDirectory.remove();
  }
}
