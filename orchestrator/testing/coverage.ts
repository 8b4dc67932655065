import type { AnyStateNode } from 'xstate';
import { cloneWithEntryAction } from '../core/xstate/internals.ts';
import { Catalog } from '../definition/catalog.ts';
import type { Saga } from '../definition/saga.ts';
import { getStatePath, getTransitions, isWithin, listStateNodes } from '../definition/state-nodes.ts';
import type { Defect } from './safety-checks.ts';
import { listGuardCodes } from './samples.ts';

/** Finds unreachable states. `catalog` holds copies of a saga and its children that record every state entry. */
export class Coverage {
  readonly catalog: Catalog;
  readonly #originals: Saga[];
  readonly #entered = new Set<AnyStateNode>();

  constructor(saga: Saga) {
    this.#originals = new Catalog([saga]).all;
    this.catalog = new Catalog(
      this.#originals.map((original) => ({
        ...original,
        machine: cloneWithEntryAction(original.machine, (node) => void this.#entered.add(node)),
        // Child steps are removed, because `Catalog` would add their original definitions beside the copies.
        steps: original.steps.filter(({ contract }) => contract),
      })),
    );
  }

  /** If `wasSearchComplete` is false, reports only the states that no transition targets. */
  findUnreachableStates(wasSearchComplete: boolean): Defect[] {
    const startedSagas = this.#originals.filter(({ machine }) => this.#entered.has(machine.root));
    return startedSagas.flatMap(({ name, machine }) => {
      const nodes = listStateNodes(machine).filter(({ type }) => type !== 'history');
      const afterDeadlock = listStatesAfterDeadlock(nodes);
      return nodes
        .filter((node) => ![...afterDeadlock].some((state) => isWithin(state, node)))
        .filter((node) => node.parent && this.#entered.has(node.parent) && !this.#entered.has(node))
        .filter((node) => wasSearchComplete || !isTargeted(node))
        .map((node): Defect => {
          const reason = isTargeted(node)
            ? 'With these samples, no transition into it is ever taken'
            : 'No transition leads to it';
          const message = `State "${getStatePath(node)}" of saga "${name}" is never entered. ${reason}.`;
          return { kind: 'unreachable_state', subject: message, message };
        });
    });
  }
}

/** Returns the states that follow a child's `deadlock`, which needs a second saga and so never occurs in a check. */
function listStatesAfterDeadlock(nodes: readonly AnyStateNode[]): Set<AnyStateNode> {
  const states = new Set(
    nodes.flatMap((node) =>
      getTransitions(node).flatMap(({ guard, target = [] }) =>
        listGuardCodes(node, guard).includes('deadlock') ? target : [],
      ),
    ),
  );
  for (const state of states) {
    for (const next of getTransitions(state).flatMap(({ target }) => target ?? [])) states.add(next);
    for (const child of Object.values(state.states)) states.add(child);
  }
  return states;
}

/** Whether a transition from outside `node` targets it or one of its descendants. */
function isTargeted(node: AnyStateNode): boolean {
  const outsideNodes = listStateNodes(node.machine).filter((from) => !isWithin(from, node));
  return outsideNodes.some((from) => {
    const initial = from.type === 'compound' ? from.initial.target : [];
    const targets = [...initial, ...getTransitions(from).flatMap(({ target }) => target ?? [])];
    return targets.some((to) => isWithin(to, node));
  });
}
