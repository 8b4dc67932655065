import { cpus, totalmem } from 'node:os';

export type TableRow = readonly (string | number)[];

export const formatInteger = (value: number): string => Math.round(value).toLocaleString('en');

/** Prints a Markdown table. A number is rounded to an integer. */
export function printTable(header: readonly string[], rows: readonly TableRow[]): void {
  const body = rows.map((row) => row.map((cell) => (typeof cell === 'number' ? formatInteger(cell) : cell)));
  const lines = [header, header.map(() => '---'), ...body].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n${lines.join('\n')}\n`);
}

export function printMachine(): void {
  const memoryGib = formatInteger(totalmem() / 2 ** 30);
  console.log(`${cpus().length} cores of ${cpus()[0]?.model}, ${memoryGib} GiB, Node ${process.version}`);
}
