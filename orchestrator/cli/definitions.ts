import { writeFile } from 'node:fs/promises';
import { Command, Option } from 'commander';
import type { Saga } from '../definition/saga.ts';
import type { CheckOptions, CheckResult } from '../testing/check.ts';
import { createUsageError, JSON_HELP, parseInteger, readJsonOption, readObjectOption } from './arguments.ts';
import { loadExports, loadModule } from './load-module.ts';
import { pluralize, printJson, printLine } from './output.ts';

interface SagaSelector {
  saga?: string;
  version?: number;
}

type CheckFlags = SagaSelector & { samples?: string; input?: string; maxStates?: number; json?: boolean };

const formatTitle = ({ name, version }: Saga): string => `${name} v${version}`;

function createModuleCommand(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .argument('<module>', 'a JavaScript or TypeScript file that exports sagas')
    .option('--saga <name>', 'which of them')
    .option('--version <number>', 'which version', parseInteger);
}

async function loadSagas(path: string, { saga, version }: SagaSelector): Promise<Saga[]> {
  const sagas = await loadExports<Saga>([path], 'saga', ({ machine, steps }) => machine && steps);
  const selected = sagas.filter(
    (candidate) => candidate.name === (saga ?? candidate.name) && candidate.version === (version ?? candidate.version),
  );
  if (selected.length === 0)
    throw createUsageError(`${path} exports no such saga, only ${sagas.map(formatTitle).join(', ')}.`);
  return selected;
}

function requireSingleSaga(sagas: Saga[]): Saga {
  const [saga, secondSaga] = sagas;
  if (saga && !secondSaga) return saga;
  throw createUsageError(`Choose one of ${sagas.map(formatTitle).join(', ')} with --saga and --version.`);
}

export function createCheckCommand(): Command {
  return createModuleCommand('check', 'explore every order of events that a saga can meet')
    .option('--samples <json>', `the options of checkSaga: ${JSON_HELP} (default: the module's samples[name])`)
    .option('--input <json>', 'a sample input, in place of theirs')
    .option('--max-states <count>', 'the most states to explore for each input', parseInteger)
    .option('--json', 'print the results as JSON')
    .action(async (path: string, flags: CheckFlags) => {
      const sagas = await loadSagas(path, flags);
      if (flags.samples || flags.input) requireSingleSaga(sagas);
      const { samples } = (await loadModule(path)) as { samples?: Record<string, CheckOptions> };
      const explicitSamples = flags.samples ? await readObjectOption(flags.samples, '--samples') : undefined;
      const overrides = {
        ...(flags.input && { input: await readJsonOption(flags.input, '--input'), inputs: undefined }),
        ...(flags.maxStates !== undefined && { maxStates: flags.maxStates }),
      };
      const { checkSaga } = await import('../testing/check.ts');
      const items: (SagaSelector & CheckResult)[] = [];
      for (const saga of sagas) {
        const result = await checkSaga(saga, { ...(explicitSamples ?? samples?.[saga.name]), ...overrides });
        items.push({ saga: saga.name, version: saga.version, ...result });
        if (!flags.json) printResult(saga, result);
      }
      const ok = items.every((item) => item.ok);
      if (flags.json) printJson({ ok, items });
      if (!ok) process.exitCode = 1;
    });
}

function printResult(saga: Saga, { ok, explored, states, findings }: CheckResult): void {
  printLine(
    `${ok ? 'ok  ' : 'FAIL'}  ${formatTitle(saga)}: ${pluralize(explored, 'move')} in ${pluralize(states, 'state')}`,
  );
  for (const { kind, message, trace } of findings) {
    printLine(`      ${kind}: ${message}`);
    for (const [index, transition] of trace.entries()) printLine(`        ${index + 1}. ${transition.text}`);
  }
}

export function createDiagramCommand(): Command {
  return createModuleCommand('diagram', "draw a saga's statechart")
    .addOption(new Option('--format <format>', 'default: mermaid, or svg for a .svg file').choices(['mermaid', 'svg']))
    .option('-o, --out <file>', 'write to this file')
    .action(async (path: string, flags: SagaSelector & { format?: string; out?: string }) => {
      const saga = requireSingleSaga(await loadSagas(path, flags));
      const format = flags.format ?? (/\.svg$/i.test(flags.out ?? '') ? 'svg' : 'mermaid');
      const { toMermaid, toSvg } = await import('../diagram/index.ts');
      const text = `${(format === 'svg' ? await toSvg(saga) : toMermaid(saga)).trimEnd()}\n`;
      if (flags.out) await writeFile(flags.out, text);
      else process.stdout.write(text);
    });
}
