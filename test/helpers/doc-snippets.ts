import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './services.ts';

/** Joins the `ts` code blocks of `page` into one program. Other lines become blank, to preserve line numbers. */
export function extractProgram(page) {
  let openFence = '';
  let isTypeScriptBlock = false;
  const lines = readFileSync(join(ROOT, page), 'utf8')
    .split(/\r?\n/)
    .map((line) => {
      const [, backticks, language] = /^\s*(`{3,})(.*)$/.exec(line) ?? [];
      if (!backticks || backticks.length < openFence.length) return isTypeScriptBlock ? line : '';
      isTypeScriptBlock = !openFence && /^(ts|typescript)$/.test(language.trim());
      openFence = openFence ? '' : backticks;
      return '';
    });
  return lines.join('\n');
}
