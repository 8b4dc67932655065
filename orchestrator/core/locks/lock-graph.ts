/** A live saga's request for its exclusive key, granted or not. */
export interface LockRequest {
  sagaId: string;
  /** Null for a saga that has no parent. */
  rootId: string | null;
  key: string;
  /** Increases in the order of the requests. */
  sequence: number;
  held: boolean;
  /** The request is a completed child's, for its undo. */
  forUndo: boolean;
}

type FamilyMember = Pick<LockRequest, 'sagaId' | 'rootId'>;

/** A child's id is its step's id, so below the root a descendant's id starts with the id of each ancestor. */
export function isAncestor(ancestor: FamilyMember, descendant: FamilyMember): boolean {
  if (ancestor.rootId === null) return descendant.rootId === ancestor.sagaId;
  return descendant.rootId === ancestor.rootId && descendant.sagaId.startsWith(`${ancestor.sagaId}-`);
}

/** Returns the earliest waiting request whose key is free or held only by ancestors. `claim_due` does this in SQL. */
export function findGrantableRequest(requests: readonly LockRequest[]): LockRequest | undefined {
  const holdersByKey = groupHoldersByKey(requests);
  return requests
    .filter(
      (request) =>
        !request.held && (holdersByKey.get(request.key) ?? []).every((holder) => isAncestor(holder, request)),
    )
    .sort((a, b) => a.sequence - b.sequence)[0];
}

/** `holder` cannot release its key until its descendant `waiter` has acquired another from `blocker`. */
interface WaitEdge {
  holder: LockRequest;
  waiter: LockRequest;
  blocker: LockRequest;
}

/**
 * Returns the waiting requests to refuse so that no cycle of waits remains. The order of a queue adds no edge: a waiter
 * holds nothing and has no running child, so a cycle through an earlier waiter forms only after its grant.
 */
export function findDeadlockVictims(requests: readonly LockRequest[]): LockRequest[] {
  const edgesByHolder = buildWaitGraph(requests);
  const victims = new Set<LockRequest>();
  const acyclic = new Set<LockRequest>();
  for (const start of edgesByHolder.keys()) {
    for (;;) {
      const cycle = findCycle(start, edgesByHolder, acyclic);
      if (!cycle) break;
      const { holder, waiter, blocker } = cycle.reduce((best, edge) => (isBetterVictim(edge, best) ? edge : best));
      // Every request that makes the same edge closes the same cycle, as the items of a fan-out do.
      const isParallel = (edge: WaitEdge): boolean =>
        edge.blocker === blocker && (waiter.forUndo || !edge.waiter.forUndo);
      for (const edge of edgesByHolder.get(holder) ?? []) if (isParallel(edge)) victims.add(edge.waiter);
      for (const [edgeHolder, edges] of edgesByHolder) {
        edgesByHolder.set(
          edgeHolder,
          edges.filter((edge) => !victims.has(edge.waiter)),
        );
      }
    }
  }
  return [...victims];
}

/** An undo is the last choice. Otherwise the newest holder loses, so that the oldest always makes progress. */
function isBetterVictim(edge: WaitEdge, other: WaitEdge): boolean {
  if (edge.waiter.forUndo !== other.waiter.forUndo) return other.waiter.forUndo;
  return edge.holder.sequence > other.holder.sequence;
}

function groupHoldersByKey(requests: readonly LockRequest[]): Map<string, LockRequest[]> {
  return Map.groupBy(
    requests.filter(({ held }) => held),
    ({ key }) => key,
  );
}

/** The edges that leave each holder, with those of undos last, so that a cycle is found without an undo if one exists. */
function buildWaitGraph(requests: readonly LockRequest[]): Map<LockRequest, WaitEdge[]> {
  const holdersByKey = groupHoldersByKey(requests);
  const holdersById = new Map(requests.filter(({ held }) => held).map((holder) => [holder.sagaId, holder]));
  const waiters = requests
    .filter(({ held, rootId }) => !held && rootId !== null)
    .sort((a, b) => Number(a.forUndo) - Number(b.forUndo) || a.sequence - b.sequence);
  const edges = waiters.flatMap((waiter) => {
    const blockers = (holdersByKey.get(waiter.key) ?? []).filter((holder) => !isAncestor(holder, waiter));
    return listPossibleAncestorIds(waiter).flatMap((id) => {
      const holder = holdersById.get(id);
      return holder && isAncestor(holder, waiter) ? blockers.map((blocker) => ({ holder, waiter, blocker })) : [];
    });
  });
  return Map.groupBy(edges, ({ holder }) => holder);
}

function listPossibleAncestorIds({ sagaId, rootId }: FamilyMember): string[] {
  const prefixes = Array.from(sagaId.matchAll(/-/g), ({ index }) => sagaId.slice(0, index));
  return rootId === null ? [] : [...new Set([rootId, ...prefixes])];
}

/** Iterative depth-first search. It adds the holders from which no cycle is reachable to `acyclic`. */
function findCycle(
  start: LockRequest,
  edgesByHolder: ReadonlyMap<LockRequest, readonly WaitEdge[]>,
  acyclic: Set<LockRequest>,
): WaitEdge[] | undefined {
  const stack = [{ holder: start, edgeIndex: 0 }];
  const depthByHolder = new Map([[start, 0]]);
  for (let frame = stack.at(-1); frame; frame = stack.at(-1)) {
    const blocker = edgesByHolder.get(frame.holder)?.[frame.edgeIndex]?.blocker;
    if (!blocker) {
      acyclic.add(frame.holder);
      stack.pop();
    } else if (acyclic.has(blocker)) {
      frame.edgeIndex++;
    } else if (depthByHolder.has(blocker)) {
      return stack
        .slice(depthByHolder.get(blocker))
        .flatMap(({ holder, edgeIndex }) => edgesByHolder.get(holder)?.[edgeIndex] ?? []);
    } else {
      depthByHolder.set(blocker, stack.length);
      stack.push({ holder: blocker, edgeIndex: 0 });
    }
  }
  return undefined;
}
