import assert from 'node:assert/strict';
import { hasEnded } from '../../../orchestrator/core/record.ts';
import { getParentId, isDescendant, isInSubtree } from '../identifiers.ts';
import { getTransitiveBlockers } from './wait-graph.ts';

/**
 * The critical section of a saga with an exclusive key lasts from the first command or undo in its subtree until it ends.
 * Two critical sections of one key overlap only for a saga and its ancestor. Only a cycle of waits is a deadlock.
 */
export class ExclusiveKeyInvariants {
  /** By the token of a saga's input. */
  #keys = new Map();
  /** The sagas whose critical sections are open. */
  #activeIds = new Set();
  #victimIds = [];

  constructor(cluster) {
    this.cluster = cluster;
  }

  recordKey(token, key) {
    this.#keys.set(token, key);
  }

  checkDecision({ id, record, newRequests }) {
    if (this.#keys.size === 0) return;
    for (const request of newRequests) this.#checkMutualExclusion(request);
    if (hasEnded(record)) this.#activeIds.delete(id);
  }

  /** Saga `id` is about to be refused its key. */
  checkDeadlock(id, sagas) {
    assert(
      getTransitiveBlockers(sagas, id).some((blocker) => blocker.id === id),
      `exclusive keys: ${id} is in no deadlock, and was refused its key`,
    );
    this.#victimIds.push(id);
    this.cluster.recordSituation(sagas.get(id).machine ? 'undo_deadlock_broken' : 'deadlock_broken');
  }

  hadDeadlockBelow(id) {
    return this.#victimIds.some((victimId) => isDescendant(victimId, id));
  }

  #getKey(id) {
    return this.#keys.get(this.cluster.sagas.get(id).input.token);
  }

  #checkMutualExclusion({ kind, sagaId, stepId }) {
    for (let id = sagaId; id; id = getParentId(id)) {
      const key = this.#getKey(id);
      if (key === undefined) continue;
      const record = this.cluster.sagas.get(id);
      // A saga does not wait for a child whose step an operator has resolved.
      if (id !== sagaId && hasEnded(record) && this.cluster.ledger.isExempt(this.cluster.ledger.steps.get(stepId)))
        continue;
      for (const activeId of this.#activeIds) {
        if (this.#getKey(activeId) !== key || isInSubtree(id, activeId) || isDescendant(activeId, id)) continue;
        assert.fail(`exclusive keys: the ${kind} of ${stepId} was sent while ${activeId} had ${key}`);
      }
      this.#activeIds.add(id);
      if (kind === 'undo' && record.machine?.ending === 'complete') this.cluster.recordSituation('undo_with_key');
      if (this.cluster.getLiveSagas().some(({ lock }) => lock?.key === key && !lock.held)) {
        this.cluster.recordSituation('key_contended');
      }
    }
  }
}
