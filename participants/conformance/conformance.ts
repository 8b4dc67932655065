import { z } from 'zod';
import type { KafkaOptions } from '../../shared/messaging/transport/kafka/options.ts';
import { checkName } from '../../shared/util/identifiers.ts';
import { MAX_TIMEOUT_MS } from '../../shared/util/limits.ts';
import { parseWithSchema } from '../../shared/util/validation.ts';
import { createChecks, MALFORMED_RECORDS_CHECK, type ProtocolCheck, SUCCESS_CHECK } from './checks.ts';
import { type CommandSamples, commandSamplesSchema } from './command-samples.ts';
import { ConformanceStep } from './conformance-step.ts';
import { CLIENT_NAME, ProtocolClient, ProtocolViolationError } from './protocol-client.ts';

export interface ConformanceOptions {
  /** As for `kafkaTransport`. */
  kafka: KafkaOptions;
  participant: string;
  commands: readonly CommandSamples[];
  /** How long to wait for the final reply to each request. Default 30 s. */
  timeoutMs?: number | undefined;
  /** Called with each result as soon as it is known. */
  onCheck?: ((check: ConformanceCheck) => void) | undefined;
}

export interface ConformanceCheck {
  command: string;
  name: string;
  /** The requests and replies, and what was expected. Absent if the check passed. */
  failure?: string;
}

export interface ConformanceResult {
  ok: boolean;
  checks: ConformanceCheck[];
}

const optionsSchema = z.strictObject({
  kafka: z.looseObject({}),
  participant: z.string().trim(),
  commands: z.array(commandSamplesSchema).min(1),
  timeoutMs: z.number().positive().max(MAX_TIMEOUT_MS).optional(),
  onCheck: z.custom((value) => typeof value === 'function', 'Expected a function').optional(),
});

/** Tests a running participant against the wire protocol. The commands that it sends have real effects. */
export async function checkConformance(options: ConformanceOptions): Promise<ConformanceResult> {
  const parsedOptions = parseWithSchema(optionsSchema, options, 'The conformance test', 'invalid_options') as unknown;
  const { kafka, participant, commands, timeoutMs = 30_000, onCheck } = parsedOptions as ConformanceOptions;
  checkName(participant, "The participant's name");
  for (const { name } of commands) checkName(name, "A command's name");
  // Imported lazily, because the rest of the test kit needs no Kafka client.
  const { RawKafkaClient } = await import('../../shared/messaging/transport/kafka/raw-client.ts');
  const kafkaClient = new RawKafkaClient(CLIENT_NAME, kafka);
  const client = new ProtocolClient(kafkaClient, participant, timeoutMs);
  const checks: ConformanceCheck[] = [];

  const runConcurrently = async (command: CommandSamples, group: ProtocolCheck[]): Promise<void> => {
    for (const result of await Promise.allSettled(group.map((check) => runCheck(client, command, check)))) {
      if (result.status === 'rejected') throw result.reason;
      checks.push(result.value);
      onCheck?.(result.value);
    }
  };

  try {
    await client.open();
    let workingCommand: CommandSamples | undefined;
    for (const command of commands) {
      await runConcurrently(command, [SUCCESS_CHECK]);
      // Nearly every other check begins with a run that succeeds, and would only repeat this failure.
      if (checks.at(-1)?.failure !== undefined) continue;
      workingCommand = command;
      await runConcurrently(command, createChecks(command));
    }
    if (workingCommand) await runConcurrently(workingCommand, [MALFORMED_RECORDS_CHECK]);
  } finally {
    kafkaClient.close();
  }
  return { ok: checks.every(({ failure }) => failure === undefined), checks };
}

async function runCheck(
  client: ProtocolClient,
  command: CommandSamples,
  check: ProtocolCheck,
): Promise<ConformanceCheck> {
  const { name, expectedEffectCount } = check;
  const step = new ConformanceStep(client, command);
  try {
    await check.run(step);
    const effectCount = command.countEffects ? await command.countEffects(step.id) : expectedEffectCount;
    step.assert(
      effectCount === expectedEffectCount,
      `countEffects to return ${expectedEffectCount}, not ${effectCount}`,
    );
    return { command: command.name, name };
  } catch (error) {
    if (!(error instanceof ProtocolViolationError)) throw error;
    return { command: command.name, name, failure: error.message };
  }
}
