import type { ContextFrom, SnapshotFrom, StateValue } from 'xstate';
import { formatError, hasCode, SagaboxError } from '../../shared/util/errors.ts';
import type { MigrateInput } from '../core/input.ts';
import type { Saga } from '../definition/saga.ts';
import type { Runtime } from './runtime.ts';

const PAGE_SIZE = 2000;
const MAX_LISTED_REFUSALS = 1000;

export interface SagaMigration<From extends Saga, To extends Saga> {
  from: From;
  to: To;
  /** Returns a saga's state and context in the new version. An omitted field is unchanged. */
  map?(saga: { state: SnapshotFrom<From['machine']>['value']; context: ContextFrom<From['machine']> }): {
    state?: StateValue;
    context?: ContextFrom<To['machine']>;
  };
  /** Reports what would happen, and changes nothing. */
  dryRun?: boolean;
}

export interface MigrationReport {
  migrated: number;
  /** The number of sagas that stay on the old version. */
  refused: number;
  /** The first 1,000 of the refused sagas. */
  refusals: { id: string; reason: string }[];
}

export async function migrateSagas(
  { catalog, store, engine }: Runtime,
  migration: SagaMigration<Saga, Saga>,
): Promise<MigrationReport> {
  const { from, to, map, dryRun } = migration;
  if (from.name !== to.name || from.version === to.version) {
    throw new SagaboxError(
      'invalid_options',
      `\`from\` and \`to\` must be two versions of one saga, but are "${from.name}" v${from.version} and "${to.name}" v${to.version}.`,
    );
  }
  if (catalog.get(to.name, to.version) !== to) {
    throw new SagaboxError(
      'version_not_deployed',
      `List version ${to.version} of "${to.name}" in \`sagas\` before migrating to it.`,
    );
  }
  const input: MigrateInput = { type: 'migrate', from, to, map };
  const report: MigrationReport = { migrated: 0, refused: 0, refusals: [] };
  const migrateSaga = async (id: string): Promise<void> => {
    try {
      if ((await engine.submit({ id, input, dryRun }))?.history.length) report.migrated++;
    } catch (error) {
      if (!hasCode(error, 'cannot_migrate')) throw error;
      if (report.refused++ < MAX_LISTED_REFUSALS) report.refusals.push({ id, reason: formatError(error) });
    }
  };
  for (let afterId: string | undefined = ''; afterId !== undefined;) {
    const ids = await store.listLiveIds(from.name, from.version, afterId, PAGE_SIZE);
    await Promise.all(ids.map(migrateSaga));
    afterId = ids[PAGE_SIZE - 1];
  }
  return report;
}
