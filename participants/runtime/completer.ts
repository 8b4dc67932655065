import type pg from 'pg';
import { z } from 'zod';
import { type CallerTransaction, getTransactionClient } from '../../shared/postgres/caller-transaction.ts';
import { LockWaitQueue } from '../../shared/postgres/lock-wait-queue.ts';
import { createOutdatedError } from '../../shared/postgres/migrate.ts';
import { getSqlState } from '../../shared/postgres/sql.ts';
import { type Command, Rejection } from '../../shared/protocol/commands.ts';
import type { ServiceContext } from '../../shared/service/context.ts';
import { formatError, hasCode, SagaboxError } from '../../shared/util/errors.ts';
import { checkId } from '../../shared/util/identifiers.ts';
import { parseWithSchema } from '../../shared/util/validation.ts';
import { type Completion, type HandlerOutcome, isRepeatedRejection } from '../core/index.ts';
import type { CompletionKey, EarlyAnswer, KeptAnswer } from '../store/completion-keys.ts';
import type { StepLookup } from '../store/step-change.ts';
import type { StepStore } from '../store/step-store.ts';
import { isSameSecret, type ParsedToken, parseCompletionToken } from './completion-token.ts';
import { CompletionWriter } from './completion-writer.ts';
import { toHandlerOutcome } from './handler-values.ts';
import { assertDistinctSteps, KeyBatcher, type KeyedCall, toKeyAddress } from './key-batcher.ts';

const UNDEFINED_TABLE_STATE = '42P01';
const DAY_MS = 86_400_000;

export interface CompleteOptions {
  /** The answer commits or rolls back with this transaction. */
  tx?: CallerTransaction | undefined;
}

export interface CompleteByKeyOptions extends CompleteOptions {
  /** How long an answer that arrives before its step is kept, up to 30 days. Default 24 hours. */
  ttlMs?: number | undefined;
}

/** `kept`: no step has deferred with this key yet. The answer is stored, and the step that does so receives it. */
export type KeyedCompletion = Completion | 'kept';

interface AnswerCall extends KeyedCall {
  answer: unknown;
  ttlMs: number;
}

const keyedOptionsSchema = z.strictObject({
  tx: z.unknown().optional(),
  ttlMs: z
    .number()
    .min(1)
    .max(30 * DAY_MS)
    .default(DAY_MS),
});

/** Applies the answers of external systems to one participant's deferred steps. It needs no handler and no loop. */
export class Completer {
  readonly #service: ServiceContext;
  readonly #store: StepStore;
  readonly #findCommand: (name: string) => Command | undefined;
  readonly #batcher: KeyBatcher<AnswerCall, KeyedCompletion>;
  readonly #tokenWaits: LockWaitQueue;

  constructor(service: ServiceContext, store: StepStore, findCommand: (name: string) => Command | undefined) {
    this.#service = service;
    this.#store = store;
    this.#findCommand = findCommand;
    this.#batcher = new KeyBatcher(service.db, (client, calls) => this.#completeKeys(client, calls));
    this.#tokenWaits = new LockWaitQueue(service.db);
  }

  /** Returns undefined if this participant did not issue `token`. */
  async complete(token: string, answer: unknown, { tx }: CompleteOptions = {}): Promise<Completion | undefined> {
    const parsedToken = parseCompletionToken(token);
    if (!parsedToken) return undefined;
    const { stepId } = parsedToken;
    const completeStep = async (client: pg.ClientBase): Promise<Completion | undefined> => {
      const getLookup = await this.#store.lookUpForUpdate(client, [stepId]);
      const writer = new CompletionWriter(this.#service, this.#store);
      const completion = this.#completeTokenHolder(writer, parsedToken, getLookup(stepId), answer);
      await writer.write(client);
      return completion;
    };
    return this.#translateErrors(
      tx ? completeStep(getTransactionClient(tx)) : this.#tokenWaits.run(stepId, completeStep),
    );
  }

  /** Without `options.tx`, concurrent calls share a transaction. */
  async completeByKey(
    command: Command,
    key: string,
    answer: unknown,
    options: CompleteByKeyOptions = {},
  ): Promise<KeyedCompletion> {
    checkId(key, 'The key of completeByKey');
    const { ttlMs } = parseWithSchema(keyedOptionsSchema, options, 'The options of completeByKey', 'invalid_options');
    const call = { command, key, answer, ttlMs };
    if (!options.tx) return this.#translateErrors(this.#batcher.add(call));
    const [completion] = await this.#translateErrors(this.#completeKeys(getTransactionClient(options.tx), [call]));
    return completion as KeyedCompletion;
  }

  /** As `completeByKey`, but keeps nothing. Returns the reason if no step takes `answer`. */
  applyExpiredAnswer(commandName: string, key: string, answer: unknown): Promise<string | undefined> {
    const { keys } = this.#store;
    return this.#service.db.transaction(async (client) => {
      const entries = await keys.lock(client, [{ command: commandName, key }]);
      await keys.deleteUnused(client, entries);
      const getLookup = await this.#lockKeyHolders(client, entries);
      const writer = new CompletionWriter(this.#service, this.#store);
      try {
        const command = this.#getCommand(commandName);
        const completion = completeKeyHolder(writer, command, entries[0] as CompletionKey, getLookup, answer);
        await writer.write(client);
        return completion ? undefined : `No step of "${commandName}" has deferred with the key of this answer.`;
      } catch (error) {
        if (hasCode(error, 'invalid_output') || hasCode(error, 'unknown_command')) return formatError(error);
        throw error;
      }
    });
  }

  #completeTokenHolder(
    writer: CompletionWriter,
    { stepId, secret, keySerial }: ParsedToken,
    lookup: StepLookup,
    answer: unknown,
  ): Completion | undefined {
    const { caller, undo } = lookup.row ?? {};
    if (caller && isSameSecret(caller.secret, secret)) {
      const outcome = toHandlerOutcome(this.#getCommand(caller.request.command), answer);
      if (isRepeatedRejection(outcome, keySerial, lookup.row)) return 'already_answered';
      return writer.completeRun(lookup, outcome);
    }
    if (!undo?.token || !isSameSecret(undo.token.secret, secret)) return undefined;
    const outcome = toUndoOutcome(this.#getCommand(undo.token.command), answer);
    if (isRepeatedRejection(outcome, keySerial, undo)) return 'already_answered';
    return writer.completeUndo(stepId, lookup, undo.pass, outcome);
  }

  async #completeKeys(client: pg.ClientBase, calls: AnswerCall[]): Promise<KeyedCompletion[]> {
    const { keys } = this.#store;
    const entries = await keys.lock(client, calls.map(toKeyAddress));
    const getLookup = await this.#lockKeyHolders(client, entries);
    const writer = new CompletionWriter(this.#service, this.#store);
    const keptAnswers: KeptAnswer[] = [];
    try {
      const completions = calls.map(({ command, answer, ttlMs }, index): KeyedCompletion => {
        const entry = entries[index] as CompletionKey;
        const completion = completeKeyHolder(writer, command, entry, getLookup, answer);
        if (completion) return completion;
        const earlyAnswer = toEarlyAnswer(command, answer);
        if (entry.answer) return 'already_answered';
        keptAnswers.push({ ...entry, answer: earlyAnswer, ttlMs });
        return 'kept';
      });
      await keys.keepAnswers(client, keptAnswers);
      await writer.write(client);
      return completions;
    } catch (error) {
      // The caller may catch this error and commit.
      if (error instanceof SagaboxError) await keys.deleteUnused(client, entries);
      throw error;
    }
  }

  #lockKeyHolders(client: pg.ClientBase, entries: CompletionKey[]): Promise<(stepId: string) => StepLookup> {
    const stepIds = entries.flatMap(({ stepId }) => stepId ?? []);
    assertDistinctSteps(stepIds);
    return this.#store.lookUpForUpdate(client, stepIds);
  }

  async #translateErrors<T>(result: Promise<T>): Promise<T> {
    try {
      return await result;
    } catch (error) {
      throw getSqlState(error) === UNDEFINED_TABLE_STATE ? createOutdatedError(this.#service.db, error) : error;
    }
  }

  #getCommand(name: string): Command {
    const command = this.#findCommand(name);
    if (command) return command;
    throw new SagaboxError(
      'unknown_command',
      `Register the handler of "${name}", or list the command in the client's \`commands\`, before completing its steps.`,
    );
  }
}

/** Returns undefined if nothing waits for `answer` yet. */
function completeKeyHolder(
  writer: CompletionWriter,
  command: Command,
  { stepId, isForRun, undoGeneration, keySerial }: CompletionKey,
  getLookup: (stepId: string) => StepLookup,
  answer: unknown,
): Completion | undefined {
  if (stepId === null) return undefined;
  const lookup = getLookup(stepId);
  const { row = {} } = lookup;
  // A command and its undo may share a key. A repeat of the command's answer must then not confirm the undo.
  const canBeForUndo = answer === undefined || (answer instanceof Rejection && row.state !== 'deferred');
  // A retry that is running may defer with this key again, so a rejection is kept for it.
  const repeatResult = row.flight ? undefined : 'already_answered';
  if (undoGeneration !== null && (!isForRun || canBeForUndo)) {
    const outcome = toUndoOutcome(command, answer);
    if (isRepeatedRejection(outcome, keySerial, row.undo)) return repeatResult;
    return writer.completeUndo(stepId, lookup, undoGeneration, outcome);
  }
  if (answer === undefined && row.flight?.kind === 'undo' && row.state === 'succeeded') return undefined;
  const outcome = toHandlerOutcome(command, answer);
  if (undoGeneration === null && isRepeatedRejection(outcome, keySerial, row)) return repeatResult;
  return writer.completeRun(lookup, outcome);
}

/** An undo has no output, so any answer other than a `Rejection` confirms it. */
function toUndoOutcome(command: Command, answer: unknown): HandlerOutcome {
  return answer instanceof Rejection ? toHandlerOutcome(command, answer) : { kind: 'succeeded' };
}

function toEarlyAnswer(command: Command, answer: unknown): EarlyAnswer {
  return answer === undefined && command.effect === 'compensable'
    ? { kind: 'empty' }
    : toHandlerOutcome(command, answer);
}

export function createUnknownTokenError(participants: string[]): SagaboxError {
  return new SagaboxError(
    'unknown_token',
    `"${participants.join('" or "')}" did not issue this completion token, or its step has been purged.`,
  );
}
