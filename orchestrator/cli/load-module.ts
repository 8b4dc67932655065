import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { formatError } from '../../shared/util/errors.ts';
import { createUsageError } from './arguments.ts';

/** Imports a user's module and returns its exports. */
export async function loadModule(path: string): Promise<object> {
  const file = resolve(path);
  if (!existsSync(file)) throw createUsageError(`There is no file ${file}.`);
  if (/\.[cm]?tsx?$/.test(file)) await registerTsx(file);
  try {
    const { default: defaultExport, ...namedExports } = await import(pathToFileURL(file).href);
    // The exports of a CommonJS module are in its default export.
    return {
      ...(Object.getPrototypeOf(defaultExport ?? 0) === Object.prototype && defaultExport),
      ...namedExports,
      default: defaultExport,
    };
  } catch (error) {
    throw createUsageError(`${path} could not be loaded: ${formatError(error)}`);
  }
}

/**
 * Registers the project's tsx, if installed: Node.js resolves neither tsconfig paths nor `.js` imports of `.ts` files.
 */
async function registerTsx(file: string): Promise<void> {
  let tsxPath: string;
  try {
    tsxPath = createRequire(file).resolve('tsx');
  } catch {
    return;
  }
  await import(pathToFileURL(tsxPath).href);
}

/**
 * Returns the exports, and the elements of exported arrays, that satisfy `predicate`. The check is structural, because
 * the modules may use another copy of Sagabox.
 */
export async function loadExports<T>(
  paths: string[],
  typeName: string,
  predicate: (value: Partial<T>) => unknown,
): Promise<T[]> {
  const values: unknown[] = [];
  for (const path of paths) values.push(...Object.values(await loadModule(path)).flat());
  const matches = [...new Set(values)].filter((value) => value && predicate(value as Partial<T>)) as T[];
  if (matches.length === 0) throw createUsageError(`No ${typeName} is exported by ${paths.join(', ')}.`);
  return matches;
}
