import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

/**
 * Each mutant removes one safeguard from the bundle, to show that the audit detects its absence under `faults`.
 * The source files are not modified.
 */
export const MUTANTS = {
  dedupe: {
    fileName: 'deduplicate-request.ts',
    original: 'return { reply: buildSuccessReply(row) };',
    replacement: 'return undefined;',
    faults: ['rewind'],
  },
  fencing: {
    fileName: 'decide-request.ts',
    original: 'row = { ...row, fenced: true };',
    replacement: ';',
    faults: ['locked'],
  },
  'timeout-undo': {
    fileName: 'step-transitions.ts',
    original: "unsure && step.effect !== 'none'",
    replacement: "unsure && error.code !== 'timeout' && step.effect !== 'none'",
    faults: ['participant-down'],
  },
};

/** Bundles process.ts into one file in `outputDirectory`, so that a process restarts in a fraction of a second. */
export async function bundleProcess(outputDirectory, mutant = undefined) {
  const outfile = join(outputDirectory, 'process.mjs');
  let isMutated = false;
  const applyMutant = ({ onLoad }) =>
    onLoad({ filter: new RegExp(`/${mutant.fileName}$`) }, async ({ path }) => {
      const source = await readFile(path, 'utf8');
      isMutated ||= source.includes(mutant.original);
      return { contents: source.replace(mutant.original, mutant.replacement), loader: 'ts' };
    });
  await build({
    entryPoints: [fileURLToPath(new URL('process.ts', import.meta.url))],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    logLevel: 'silent',
    external: ['kafkajs', 'pg', 'pino'],
    banner: {
      js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
    },
    plugins: mutant ? [{ name: 'mutant', setup: applyMutant }] : [],
  });
  if (mutant && !isMutated) throw new Error(`No bundled file ${mutant.fileName} contains: ${mutant.original}`);
  return pathToFileURL(outfile);
}
