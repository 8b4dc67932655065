import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { loadAssets } from './assets.ts';

// Runs after tsc. The assets are embedded in a module, so that they are included if a user bundles their server.
const outputDirectory = process.argv[2] ?? 'dist';
const assets = await loadAssets();
const license = await readFile(new URL('LICENSE', import.meta.resolve('preact/package.json')), 'utf8');
assets.js += `/*! Includes Preact.\n\n${license}*/\n`;
await writeFile(
  join(outputDirectory, 'orchestrator/console/assets.js'),
  `export async function loadAssets() {\n  return ${JSON.stringify(assets)};\n}\n`,
);
