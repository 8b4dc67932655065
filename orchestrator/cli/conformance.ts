import { Command, Option } from 'commander';
import type { ConformanceCheck, ConformanceOptions } from '../../participants/conformance/conformance.ts';
import { createUsageError, parseJsonText, readJsonFile } from './arguments.ts';

type ConformanceFlags = Partial<Record<'brokers' | 'topicPrefix' | 'file' | 'participant' | 'timeout', string>> &
  Partial<Record<'command' | 'effect' | 'input' | 'rejected' | 'invalid', string>> & { anyInput?: boolean };

export function createConformanceCommand(): Command {
  // These options describe a single command, as an alternative to `--file`.
  const createOption = (flags: string, text: string): Option => new Option(flags, text).conflicts('file');
  return new Command('conformance')
    .summary('test a running participant against the wire protocol')
    .description('Tests a running participant against the wire protocol, over Kafka. Its commands have real effects.')
    .addOption(new Option('--brokers <list>', 'host:port of some Kafka brokers').env('KAFKA_BROKERS'))
    .addOption(new Option('--topic-prefix <prefix>', "the deployment's topicPrefix").env('KAFKA_TOPIC_PREFIX'))
    .option('--file <path>', 'a JSON file with the participant, its commands and their sample inputs')
    .option('--participant <name>', "the participant's name")
    .addOption(createOption('--command <name>', 'one command to test, in place of a file'))
    .addOption(
      createOption('--effect <effect>', "that command's effect").choices(['compensable', 'irreversible', 'none']),
    )
    .addOption(createOption('--input <json>', 'an input that succeeds; {{id}} becomes a new id for each step'))
    .addOption(createOption('--rejected <json>', 'an input that the handler rejects'))
    .addOption(createOption('--invalid <json>', 'an input that breaks the contract (default: a bare string)'))
    .addOption(createOption('--any-input', 'no input breaks the contract'))
    .option('--timeout <seconds>', 'how long a request may go unanswered (default: 30)')
    .action(async (flags: ConformanceFlags) => {
      const options = await resolveOptions(flags);
      console.log(
        `Testing "${options.participant}". It is sent real commands, and not all of their effects are undone.`,
      );
      const { checkConformance } = await import('../../participants/conformance/conformance.ts');
      const { ok, checks } = await checkConformance({ ...options, onCheck: printCheck });
      const passed = checks.filter(({ failure }) => failure === undefined);
      console.log(`${passed.length} of ${checks.length} checks passed.`);
      if (!ok) process.exitCode = 1;
    });
}

function printCheck({ command, name, failure }: ConformanceCheck): void {
  console.log(failure === undefined ? `ok    ${command}: ${name}` : `FAIL  ${command}: ${name}\n      ${failure}`);
}

/** Flags override the values in `--file`. `checkConformance` validates the result. */
async function resolveOptions(flags: ConformanceFlags): Promise<ConformanceOptions> {
  const { brokers, topicPrefix, file, participant, timeout, command: name, effect, anyInput } = flags;
  if (!file && !(participant && name)) throw createUsageError('Give --file, or --participant and --command.');
  const [input, rejected, invalid] = (['input', 'rejected', 'invalid'] as const).map((flag) =>
    flags[flag] === undefined ? undefined : parseJsonText(flags[flag], `--${flag}`),
  );
  const [{ z }, { parseWithSchema }] = await Promise.all([import('zod'), import('../../shared/util/validation.ts')]);
  const fileSchema = z.looseObject({ kafka: z.looseObject({}).optional() });
  const base = file
    ? parseWithSchema(fileSchema, await readJsonFile(file), file, 'invalid_options')
    : { commands: [{ name, effect, input, rejected, invalid, anyInput }], kafka: {} };
  const kafka = {
    ...base.kafka,
    ...(brokers && { brokers }),
    ...(topicPrefix !== undefined && { topicPrefix }),
  };
  if (!kafka.brokers) throw createUsageError('Give --brokers, or set KAFKA_BROKERS.');
  const overrides = { ...(participant && { participant }), ...(timeout && { timeoutMs: Number(timeout) * 1000 }) };
  return { ...base, ...overrides, kafka } as unknown as ConformanceOptions;
}
