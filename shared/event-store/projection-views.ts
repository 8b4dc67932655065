import pg from 'pg';
import { getSqlState } from '../postgres/sql.ts';
import { typeParsers } from '../postgres/type-parsers.ts';
import { formatError, SagaboxError } from '../util/errors.ts';
import { readViewDefinitions, restoreViewMetadata } from './view-definitions.ts';

const INVALID_TABLE_DEFINITION = '42P16';

export const isLockTimeout = (error: unknown): boolean => getSqlState(error) === '55P03';

interface ViewTarget {
  projection: string;
  /** The comment that identifies a view of this projection. It is stored in the database, so its text must not change. */
  marker: string;
  /** The schema that contains the views. */
  viewSchema: string;
  buildSchema: string;
  tables: string[];
}

interface ExistingRelation {
  name: string;
  table: string;
  options: string | null;
  /** Whether it is a view of this projection. */
  isOwn: boolean;
  /** Whether the new build needs a view with this schema and name. */
  isNeeded: boolean;
}

/** Points a projection's views at a build, in the caller's transaction. Options, grants and dependent views are preserved. */
export async function switchViews(client: pg.ClientBase, target: ViewTarget): Promise<void> {
  const { projection, marker, viewSchema, buildSchema, tables } = target;
  const { rows: existing } = await client.query<ExistingRelation>({
    text: `select format('%I.%I', nspname, relname) as name, relname as table, array_to_string(reloptions, ', ') as options,
       obj_description(c.oid, 'pg_class') is not distinct from $2 as "isOwn", nspname = $1 and relname = any ($3) as "isNeeded"
     from pg_class c join pg_namespace n on n.oid = relnamespace
     where nspname = $1 and relname = any ($3) or relkind = 'v' and obj_description(c.oid, 'pg_class') = $2`,
    values: [viewSchema, marker, tables],
    types: typeParsers,
  });
  const conflicting = existing.find(({ isOwn }) => !isOwn);
  if (conflicting) {
    throw new SagaboxError(
      'invalid_definition',
      `Projection "${projection}" needs the name ${conflicting.name}, which is already in use.`,
    );
  }
  const { rowCount } = await client.query('select from pg_namespace where nspname = $1', [viewSchema]);
  if (!rowCount) await client.query(`create schema ${pg.escapeIdentifier(viewSchema)}`);

  const incompatibleViews = new Map<string, string>();
  for (const table of tables) {
    const view = `${pg.escapeIdentifier(viewSchema)}.${pg.escapeIdentifier(table)}`;
    const source = `${pg.escapeIdentifier(buildSchema)}.${pg.escapeIdentifier(table)}`;
    const previous = existing.filter((relation) => relation.table === table);
    const current = previous.find(({ isNeeded }) => isNeeded);
    // CREATE OR REPLACE VIEW resets the options that it does not list.
    const optionsSql = current?.options ? `with (${current.options})` : '';
    // The subquery makes the view read-only: a write through it would reach the serving build during a rebuild.
    const createSql = `create or replace view ${view} ${optionsSql} as select * from (select * from ${source}) build;
      comment on view ${view} is ${pg.escapeLiteral(marker)}`;
    if (current) {
      if (!(await tryReplaceView(client, createSql))) incompatibleViews.set(current.name, createSql);
      continue;
    }
    await client.query(createSql);
    if (!previous[0]) continue;
    // The projection's `schema` has changed.
    const [moved] = await readViewDefinitions(client, [previous[0].name]);
    if (moved) await restoreViewMetadata(client, view, moved);
  }
  // Without `cascade`, so that a user's view that still needs one of these stops the switch.
  for (const { name, isNeeded } of existing) if (!isNeeded) await client.query(`drop view ${name}`);
  if (incompatibleViews.size > 0) await recreateViews(client, incompatibleViews);
}

/** Returns false if `CREATE OR REPLACE VIEW` is refused because a column was removed, reordered or retyped. */
async function tryReplaceView(client: pg.ClientBase, createSql: string): Promise<boolean> {
  await client.query('savepoint replace_view');
  try {
    await client.query(`${createSql}; release savepoint replace_view`);
    return true;
  } catch (error) {
    if (getSqlState(error) !== INVALID_TABLE_DEFINITION) throw error;
    await client.query('rollback to savepoint replace_view; release savepoint replace_view');
    return false;
  }
}

/** Drops and creates the views together, since one dependent view may join several of them. */
async function recreateViews(client: pg.ClientBase, createSqlByName: Map<string, string>): Promise<void> {
  const definitions = await readViewDefinitions(client, [...createSqlByName.keys()]);
  await client.query(`drop view ${definitions.map(({ name }) => name).join(', ')}`);
  for (const definition of definitions) {
    try {
      await client.query(createSqlByName.get(definition.name) ?? definition.createSql);
      await restoreViewMetadata(client, definition.name, definition);
    } catch (cause) {
      if (isLockTimeout(cause)) throw cause;
      const message = `View ${definition.name} depends on the projection and cannot be created on the new tables: ${formatError(cause)}`;
      throw new SagaboxError('invalid_definition', message, { cause });
    }
  }
}
