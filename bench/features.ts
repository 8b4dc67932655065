// Times each feature through its public interface, at two sizes, each in a new process with no warm-up.
// Usage: npm run bench:wide [-- [--small] timers '*ByKey' …]
import { matchesGlob } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { SCENARIOS } from './features/scenarios.ts';
import { bundleEntry, runWorkerProcess, startBenchPostgres, withDatabase } from './orders/harness.ts';
import { formatInteger, printMachine, printTable } from './table.ts';

const { values, positionals: patterns } = parseArgs({
  options: { small: { type: 'boolean' } },
  allowPositionals: true,
});
const sizeCount = values.small ? 1 : 2;
const allNames = Object.keys(SCENARIOS);
const unmatchedPattern = patterns.find((pattern) => !allNames.some((name) => matchesGlob(name, pattern)));
if (unmatchedPattern !== undefined)
  throw new Error(`No scenario matches "${unmatchedPattern}". The names are: ${allNames.join(', ')}.`);

printMachine();
const workerFile = await bundleEntry(fileURLToPath(new URL('features/worker.ts', import.meta.url)));
const postgres = await startBenchPostgres();
const rows: string[][] = [];
for (const [name, { label, sizes, unit }] of Object.entries(SCENARIOS)) {
  if (patterns.length > 0 && !patterns.some((pattern) => matchesGlob(name, pattern))) continue;
  const row = [label, sizes.slice(0, sizeCount).map(formatInteger).join(' / '), unit];
  for (const size of sizes.slice(0, sizeCount)) {
    const { value, peakMb } = await withDatabase(postgres.url, ({ url }) =>
      runWorkerProcess<{ value: number; peakMb: number }>(workerFile, { url, name, size }),
    );
    console.log(`${name} ${formatInteger(size)}: ${formatInteger(value)} ${unit}, ${formatInteger(peakMb)} MB`);
    row.push(`${formatInteger(value)} (${formatInteger(peakMb)} MB)`);
  }
  rows.push(row);
}
printTable(['Work', 'N', 'Unit', ...['Small', 'Large'].slice(0, sizeCount)], rows);
await postgres.close();
