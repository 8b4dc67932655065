import type pg from 'pg';
import { afterTransaction } from '../../shared/postgres/caller-transaction.ts';
import type { ServiceContext } from '../../shared/service/context.ts';
import { applyCompletion, applyUndoCompletion, type Completion, type HandlerOutcome } from '../core/index.ts';
import type { StepChange, StepLookup } from '../store/step-change.ts';
import type { RowReplacement, StepStore } from '../store/step-store.ts';

/** Decides the completions of distinct deferred steps in memory, and then writes them together. */
export class CompletionWriter {
  readonly #service: ServiceContext;
  readonly #store: StepStore;
  readonly #changes: StepChange[] = [];
  readonly #replacements: RowReplacement[] = [];

  constructor(service: ServiceContext, store: StepStore) {
    this.#service = service;
    this.#store = store;
  }

  completeRun(lookup: StepLookup, outcome: HandlerOutcome): Completion {
    const { row } = lookup;
    const caller = row?.caller;
    if (!caller) return 'already_answered';
    const decision = applyCompletion(row, caller, outcome);
    if (decision.row) {
      const context = { request: caller.request, messageContext: caller.lineage, sentAt: caller.request.issuedAt };
      this.#changes.push(this.#store.buildChange(context, lookup, decision));
    }
    return decision.completion;
  }

  completeUndo(stepId: string, lookup: StepLookup, generation: number, outcome: HandlerOutcome): Completion {
    const { row = {} } = lookup;
    const now = this.#service.clock.now();
    const decision = applyUndoCompletion(row, generation, outcome, now);
    const caller = row.undo?.caller;
    if (decision.row && caller) {
      const context = { request: caller.request, messageContext: caller.lineage, sentAt: now };
      this.#changes.push(this.#store.buildChange(context, lookup, decision));
    } else if (decision.row) {
      this.#replacements.push({ stepId, row: decision.row });
    }
    return decision.completion;
  }

  /** `client` must have locked the steps' rows before they were looked up. */
  async write(client: pg.ClientBase): Promise<void> {
    if (this.#replacements.length > 0) await this.#store.replaceRows(client, this.#replacements);
    if (this.#changes.length === 0) return;
    await this.#store.writeInTransaction(client, this.#changes);
    afterTransaction(client, this.#store.outbox.wake);
  }
}
