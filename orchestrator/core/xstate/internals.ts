import {
  type AnyStateMachine,
  type AnyStateNode,
  type AnyStateNodeConfig,
  createMachine,
  enqueueActions,
} from 'xstate';

// Read-only access to the undocumented parts of a machine's definition.

/** Returns the name of an action or guard that is defined in `setup`, or `undefined` for an inline one. */
export function getReferenceName(reference: unknown): string | undefined {
  if (typeof reference === 'string') return reference;
  return typeof reference === 'object' ? (reference as { type?: string } | null)?.type : undefined;
}

/** Returns `undefined` for a custom or unknown action. Only XState's built-in actions have a `resolve` property. */
export function resolveBuiltInAction(
  { machine }: AnyStateNode,
  action: unknown,
): { type: string; delay?: unknown } | undefined {
  const name = getReferenceName(action);
  const resolved = name === undefined ? action : machine.implementations.actions[name];
  return resolved && 'resolve' in (resolved as object) ? (resolved as { type: string }) : undefined;
}

export function resolveGuard({ machine }: AnyStateNode, guard: unknown): unknown {
  const name = getReferenceName(guard);
  return name === undefined ? guard : machine.implementations.guards[name];
}

/** Returns the operands of a guard that was built with `and`, `or` or `not`. */
export function getGuardOperands(guard: unknown): unknown[] | undefined {
  return (guard as { guards?: unknown[] } | undefined)?.guards;
}

export function resolveDelay({ machine }: AnyStateNode, delay: unknown): unknown {
  return typeof delay === 'string' ? machine.implementations.delays[delay] : delay;
}

export function resolveActor({ machine }: AnyStateNode, source: unknown): unknown {
  return typeof source === 'string' ? machine.implementations.actors[source] : source;
}

/** Of several states that share `id`, returns the last. XState's `getStateNodeById` would split `id` at each dot. */
export function lookUpState({ machine }: AnyStateNode, id: string): AnyStateNode | undefined {
  return (machine as unknown as { idMap: Map<string, AnyStateNode> }).idMap.get(id);
}

/** Returns a copy of `machine` that calls `onEntry` with the original node whenever it enters a state. */
export function cloneWithEntryAction(machine: AnyStateMachine, onEntry: (node: AnyStateNode) => void): AnyStateMachine {
  const buildConfig = (node: AnyStateNode): AnyStateNodeConfig => {
    const states = Object.entries(node.states).map(([key, child]) => [key, buildConfig(child)]);
    return {
      ...node.config,
      entry: [enqueueActions(() => onEntry(node)), ...[node.config.entry ?? []].flat()],
      ...(node.config.states && { states: Object.fromEntries(states) }),
    };
  };
  return createMachine(buildConfig(machine.root) as never, machine.implementations as never);
}
