import { Command as Subcommand } from 'commander';
import type { AsyncApiOptions } from '../../shared/protocol/asyncapi.ts';
import type { Command } from '../../shared/protocol/commands.ts';
import type { Saga } from '../definition/saga.ts';
import { createUsageError } from './arguments.ts';
import { loadModule } from './load-module.ts';

export function createAsyncApiCommand(): Subcommand {
  return new Subcommand('asyncapi')
    .description('print an AsyncAPI document for the commands that modules export, and those of their sagas')
    .argument('<modules...>', 'files that export commands or sagas')
    .option('--topic-prefix <prefix>', "the deployment's topicPrefix")
    .option('--title <text>', "the document's title")
    .action(async (paths: string[], flags: Pick<AsyncApiOptions, 'title' | 'topicPrefix'>) => {
      const commands = (await Promise.all(paths.map(loadModule))).flatMap(Object.values).flatMap(collectCommands);
      if (commands.length === 0)
        throw createUsageError(`No command, or saga with one, is exported by ${paths.join(', ')}.`);
      const { asyncApi } = await import('../../shared/protocol/asyncapi.ts');
      console.log(JSON.stringify(asyncApi({ ...flags, commands }), null, 2));
    });
}

function collectCommands(value: unknown): Command[] {
  if (Array.isArray(value)) return value.flatMap(collectCommands);
  const { rejection, steps, machine } = (value ?? {}) as Partial<Command & Saga>;
  if (typeof rejection === 'function') return [value as Command];
  return machine && steps ? steps.flatMap(({ contract, child }) => collectCommands(contract ?? child)) : [];
}
