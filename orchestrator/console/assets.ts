import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';

/** The console's files, by extension. */
export type Assets = Record<'html' | 'js' | 'css' | 'svg', string>;

const getClientPath = (name: string): string => fileURLToPath(new URL(`./client/${name}`, import.meta.url));

/**
 * Bundles the client in memory, so that a process running from source never serves a stale build. In `dist`, build.ts
 * replaces this module with one that contains the result.
 */
export async function loadAssets(): Promise<Assets> {
  const [html, js, css, svg] = await Promise.all([
    readFile(getClientPath('index.html'), 'utf8'),
    bundleEntryPoint('main.tsx'),
    bundleEntryPoint('styles/index.css'),
    readFile(getClientPath('logo.svg'), 'utf8'),
  ]);
  return { html, js, css, svg };
}

async function bundleEntryPoint(entry: string): Promise<string> {
  const { build } = await import('esbuild');
  const { outputFiles } = await build({
    entryPoints: [getClientPath(entry)],
    bundle: true,
    minify: true,
    write: false,
    format: 'esm',
    target: ['chrome123', 'firefox120', 'safari17.5'],
  });
  return outputFiles.map(({ text }) => text).join('');
}
