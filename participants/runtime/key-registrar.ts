import type pg from 'pg';
import type { Command } from '../../shared/protocol/commands.ts';
import { toFailure } from '../../shared/protocol/requests-and-replies.ts';
import type { ServiceContext } from '../../shared/service/context.ts';
import { formatError, SagaboxError } from '../../shared/util/errors.ts';
import type { AttemptResult, HandlerOutcome, StepDecision } from '../core/index.ts';
import type { CompletionKey, EarlyAnswer } from '../store/completion-keys.ts';
import type { StepChange, StepLookup } from '../store/step-change.ts';
import type { StepStore } from '../store/step-store.ts';
import { CompletionWriter } from './completion-writer.ts';
import { toHandlerOutcome } from './handler-values.ts';
import { assertDistinctSteps, KeyBatcher, type KeyedCall, toKeyAddress } from './key-batcher.ts';
import type { HandlerInvocation } from './request-delivery.ts';

/** A caller's transaction may hold a key for long. The write then fails, and is retried. */
const MAX_LOCK_WAIT_MS = 200;

type DecideResult = (result: AttemptResult, lookup: StepLookup) => StepDecision;

interface Deferral extends KeyedCall {
  invocation: HandlerInvocation;
  decide: DecideResult;
}

const getStepId = ({ invocation }: Deferral): string => invocation.delivery.request.stepId;

/** Writes the result of an attempt that returned `defer({ key })`, together with its key and any early answer. */
export class KeyRegistrar {
  readonly #service: ServiceContext;
  readonly #store: StepStore;
  readonly #batcher: KeyBatcher<Deferral, StepDecision>;

  constructor(service: ServiceContext, store: StepStore) {
    this.#service = service;
    this.#store = store;
    this.#batcher = new KeyBatcher(
      service.db,
      (client, deferrals) => this.#writeDeferrals(client, deferrals),
      MAX_LOCK_WAIT_MS,
    );
  }

  async writeDeferral(
    command: Command,
    invocation: HandlerInvocation,
    key: string,
    decide: DecideResult,
  ): Promise<StepDecision> {
    const decision = await this.#batcher.add({ command, key, invocation, decide });
    this.#store.outbox.wake();
    return decision;
  }

  async #writeDeferrals(client: pg.ClientBase, deferrals: Deferral[]): Promise<StepDecision[]> {
    const store = this.#store;
    const entries = await store.keys.lock(client, deferrals.map(toKeyAddress));
    const stepIds = deferrals.flatMap((deferral, index) => {
      const stepId = getStepId(deferral);
      return [...new Set([stepId, entries[index]?.stepId ?? stepId])];
    });
    assertDistinctSteps(stepIds);
    const getLookup = await store.lookUpForUpdate(client, stepIds);
    const changes: StepChange[] = [];
    const assignedEntries: CompletionKey[] = [];
    const unassignedEntries: CompletionKey[] = [];
    const writer = new CompletionWriter(this.#service, store);
    const decisions = deferrals.map((deferral, index) => {
      const entry = entries[index] as CompletionKey;
      const stepId = getStepId(deferral);
      const conflict = entry.stepId === stepId ? undefined : findConflict(entry, getLookup);
      const lookup = getLookup(stepId);
      const decision = deferral.decide(conflict ?? { kind: 'deferred' }, lookup);
      const change = store.buildChange(deferral.invocation.delivery, lookup, decision);
      changes.push(change);
      if (conflict || !decision.row) {
        unassignedEntries.push(entry);
        return decision;
      }
      assignedEntries.push(assignEntry(entry, deferral));
      const written = { ...lookup, row: decision.row, revision: change.revision };
      if (entry.answer) this.#applyEarlyAnswer(writer, deferral, written, entry.answer);
      return decision;
    });
    await store.writeInTransaction(client, changes);
    await store.keys.deleteUnused(client, unassignedEntries);
    await store.keys.assign(client, assignedEntries);
    await writer.write(client);
    return decisions;
  }

  #applyEarlyAnswer(writer: CompletionWriter, deferral: Deferral, lookup: StepLookup, answer: EarlyAnswer): void {
    const { delivery, attempt } = deferral.invocation;
    const { kind, stepId } = delivery.request;
    const outcome = this.#toOutcome(deferral.command, answer, kind === 'run');
    if (outcome && kind === 'run') writer.completeRun(lookup, outcome);
    else if (outcome) writer.completeUndo(stepId, lookup, attempt.undoGeneration, outcome);
  }

  #toOutcome(command: Command, answer: EarlyAnswer, isRun: boolean): HandlerOutcome | undefined {
    if (answer.kind !== 'empty') return answer;
    try {
      return isRun ? toHandlerOutcome(command, undefined) : { kind: 'succeeded' };
    } catch (error) {
      this.#service.log.error(
        { command: command.name, error: formatError(error) },
        'Discarded an early answer that has no output',
      );
      return undefined;
    }
  }
}

function assignEntry(entry: CompletionKey, { invocation: { delivery, attempt } }: Deferral): CompletionKey {
  const { kind, stepId } = delivery.request;
  const previous = entry.stepId === stepId ? entry : { ...entry, stepId, isForRun: false, undoGeneration: null };
  const target = kind === 'run' ? { isForRun: true } : { undoGeneration: attempt.undoGeneration };
  return { ...previous, ...target, keySerial: attempt.keySerial ?? 0 };
}

/** One answer cannot be attributed to two steps, so the second fails, as one that may have taken effect. */
function findConflict(entry: CompletionKey, getLookup: (stepId: string) => StepLookup): AttemptResult | undefined {
  if (entry.stepId === null) return undefined;
  const { row } = getLookup(entry.stepId);
  const isRunWaiting = entry.isForRun && row?.state === 'deferred' && !row.fenced;
  if (!isRunWaiting && !(entry.undoGeneration !== null && row?.undo?.caller)) return undefined;
  const message = `Step ${entry.stepId} already waits for the key that was given to defer(). A key must identify one call of "${entry.command}".`;
  return { kind: 'failed', error: toFailure('invalid_output', new SagaboxError('invalid_output', message)) };
}
