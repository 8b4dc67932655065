import type { Database } from '../../shared/postgres/database.ts';
import { hasEnded, type SagaRecord, type StepStatus } from '../core/record.ts';
import { getLeafPaths } from '../definition/state-nodes.ts';
import type { Marks } from '../diagram/index.ts';
import { type HistoryCursor, readHistoryPage } from '../store/history-pages.ts';

const FAILED_STATUSES: readonly StepStatus[] = ['failed', 'unsure', 'unknown', 'undo_failed'];

/** Derives from a saga's history the states and transitions to highlight in its diagram. */
export async function buildDiagramMarks(db: Database, record: SagaRecord): Promise<Marks> {
  // Each element lists the leaf states that were active after one transition.
  const configurations: string[][] = [];
  let cursor: HistoryCursor | undefined;
  do {
    const page = await readHistoryPage(db, record.id, 5000, cursor);
    for (const { entry } of page.entries) {
      if (entry.type === 'state_entered') configurations.push(getLeafPaths(entry.state));
    }
    cursor = page.next;
  } while (cursor);

  const edges = new Map<string, { from: string; to: string }>();
  for (const [index, after] of configurations.entries()) {
    const before = configurations[index - 1] ?? [];
    for (const from of before.filter((path) => !after.includes(path))) {
      for (const to of after.filter((path) => !before.includes(path))) edges.set(`${from}\n${to}`, { from, to });
    }
  }
  // A state that was entered more than once is marked by the status of its last step.
  const lastSteps = [...new Map(record.steps.map((step) => [`${step.invokeId} ${step.item}`, step])).values()];
  const endedOutsideFinalState = hasEnded(record) && !record.machine?.ending;
  return {
    current: endedOutsideFinalState ? [] : getLeafPaths(record.machine?.value ?? null),
    visited: [...new Set([...configurations.flat(), ...record.steps.map(({ state }) => state)])],
    edges: [...edges.values()],
    undone: lastSteps.filter(({ status }) => status === 'undone').map(({ state }) => state),
    failed: lastSteps.filter(({ status }) => FAILED_STATUSES.includes(status)).map(({ state }) => state),
  };
}
