import type { AnyEventObject, AnyMachineSnapshot, AnyStateMachine, AnyTransitionDefinition } from 'xstate';
import { isWildcard, isWithin, listStateNodes } from '../../definition/state-nodes.ts';

const FAILURE_PREFIX = 'xstate.error.';
/** Step results, `after` timers and completed states. Each occurs only once, so its handler must not be skipped. */
const LIFECYCLE_EVENT = /^xstate\.(error|done|after)\./;

const rejectEvent = (): boolean => false;

/**
 * Changes how `machine`, a private copy, selects transitions for lifecycle events:
 * - `*` and `xstate.*` alone never handle a step failure.
 * - A wildcard does not hide an ancestor's `onDone`, `onError` or `after`, unless the wildcard exits that ancestor.
 */
export function restrictWildcards(machine: AnyStateMachine): void {
  const wildcards = listStateNodes(machine)
    .flatMap((node) => [...node.transitions.values()].flat())
    .filter(({ eventType }) => isWildcard(eventType));
  if (wildcards.length === 0) return;

  let isDisabled: ((transition: AnyTransitionDefinition) => boolean) | undefined;
  for (const transition of wildcards) {
    const { guard } = transition;
    Object.defineProperty(transition, 'guard', { get: () => (isDisabled?.(transition) ? rejectEvent : guard) });
  }
  const selectTransitions = machine.getTransitionData.bind(machine);

  machine.getTransitionData = (snapshot: AnyMachineSnapshot, event: AnyEventObject): AnyTransitionDefinition[] => {
    const selectWithout = (predicate: typeof isDisabled): AnyTransitionDefinition[] => {
      isDisabled = predicate;
      try {
        return selectTransitions(snapshot, event);
      } finally {
        isDisabled = undefined;
      }
    };
    const selected: AnyTransitionDefinition[] = selectTransitions(snapshot, event);
    if (!LIFECYCLE_EVENT.test(event.type) || !selected.every(({ eventType }) => isWildcard(eventType))) return selected;

    const isFailure = event.type.startsWith(FAILURE_PREFIX);
    let handlers = selectWithout(() => true);
    if (handlers.length === 0) {
      if (!isFailure) return selected;
      handlers = selectWithout((transition) => !isFailureWildcard(transition));
      if (handlers.length === 0) return [];
    }
    const exitsHandlerState = (wildcard: AnyTransitionDefinition): boolean =>
      (!isFailure || isFailureWildcard(wildcard)) &&
      handlers.some(({ source }) => wildcard.target?.some((target) => !isWithin(target, source)));
    if (selected.some(exitsHandlerState)) return selected;
    return [...selected.filter((wildcard) => !wildcard.target && !handlers.includes(wildcard)), ...handlers];
  };
}

/** Whether the wildcard matches failures only, such as `xstate.error.actor.*`. */
function isFailureWildcard({ eventType }: AnyTransitionDefinition): boolean {
  return eventType.startsWith(FAILURE_PREFIX);
}
