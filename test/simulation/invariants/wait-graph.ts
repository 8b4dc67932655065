import { hasEnded } from '../../../orchestrator/core/record.ts';
import { getParentId, isInSubtree } from '../identifiers.ts';

/** The live sagas that saga `id` waits for, directly or not. The list includes that saga if it is in a cycle. */
export function getTransitiveBlockers(sagas, id) {
  const liveSagas = [...sagas.values()].filter((record) => !hasEnded(record));
  const blockers = new Set(liveSagas.filter((other) => isWaitingFor(sagas.get(id), other)));
  for (const waiter of blockers) for (const other of liveSagas) if (isWaitingFor(waiter, other)) blockers.add(other);
  return [...blockers];
}

/** A saga waits for its children, and for the holders of its key other than its ancestors. */
function isWaitingFor(waiter, other) {
  if (getParentId(other.id) === waiter.id) return true;
  const holdsKey = waiter.lock?.held === false && other.lock?.held && other.lock.key === waiter.lock.key;
  return holdsKey && !isInSubtree(waiter.id, other.id);
}
