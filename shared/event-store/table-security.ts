import pg from 'pg';
import { typeParsers } from '../postgres/type-parsers.ts';
import { formatError, SagaboxError } from '../util/errors.ts';
import { isLockTimeout } from './projection-views.ts';

/** A grant, policy or row-level security flag. Stored as JSON in a schema comment. Its SQL has unqualified table names. */
interface AccessRule {
  table: string;
  column: string | null;
  kind: 'flag' | 'grant' | 'permissive' | 'restrictive';
  createSql: string;
  dropSql: string;
}

const COMMENT_PREFIX = 'Access rules declared by the projection: ';

const READ_RULES_SQL = `
select relname::text as table, rule.* from pg_class c, lateral (
  select null::text as column, 'flag' as kind, format('alter table %I %s row level security', relname, enable) as "createSql",
    format('alter table %I %s row level security', relname, disable) as "dropSql"
  from (values (relrowsecurity, 'enable', 'disable'), (relforcerowsecurity, 'force', 'no force')) flags (is_set, enable, disable)
  where is_set
  union all
  select null, lower(permissive),
    format('drop policy if exists %1$I on %2$I; create policy %1$I on %2$I as %3$s for %4$s to %5$s %6$s %7$s',
      policyname, relname, permissive, cmd, (select string_agg(quote_ident(name), ', ') from unnest(roles) name),
      'using (' || qual || ')', 'with check (' || with_check || ')'),
    format('drop policy if exists %I on %I', policyname, relname)
  from pg_policies where schemaname = $1 and tablename = relname
  union all
  select column_name, 'grant', format('grant %s to %s%s', privilege, role_name, case when is_grantable then ' with grant option' end),
    format('revoke %s from %s', privilege, role_name)
  from (select null::text as column_name, relacl as items
      union all select attname::text, attacl from pg_attribute where attrelid = c.oid and not attisdropped) lists,
    aclexplode(items) acl,
    format('%s%s on %I', privilege_type, ' (' || quote_ident(column_name) || ')', relname) privilege,
    lateral (select case when grantee = 0 then 'public' else grantee::regrole::text end as role_name) grantee_role
  where grantee <> relowner
) rule
where relnamespace = (select oid from pg_namespace where nspname = $1) and relkind in ('r', 'p', 'v')`;

/** Reads the rules of the tables in `schema`, which must be first on the search path. */
async function readAccessRules(client: pg.ClientBase, schema: string): Promise<AccessRule[]> {
  return (await client.query<AccessRule>({ text: READ_RULES_SQL, values: [schema], types: typeParsers })).rows;
}

/** Records the rules that a projection's `tables` created in `schema`, so that later changes can be identified. */
export async function recordDeclaredRules(client: pg.ClientBase, schema: string): Promise<void> {
  const comment = COMMENT_PREFIX + JSON.stringify(await readAccessRules(client, schema));
  await client.query(`comment on schema ${pg.escapeIdentifier(schema)} is ${pg.escapeLiteral(comment)}`);
}

function subtractRules(rules: AccessRule[], excluded: AccessRule[]): AccessRule[] {
  const statements = new Set(excluded.map(({ createSql }) => createSql));
  return rules.filter(({ createSql }) => !statements.has(createSql));
}

/**
 * Repeats in `newSchema` the changes that were made to the rules in `oldSchema` after its tables were created.
 * `newSchema` must be first on the search path.
 */
export async function copyRuleChanges(client: pg.ClientBase, oldSchema: string, newSchema: string): Promise<void> {
  const { rows } = await client.query<{ path: string; comment: string | null }>(
    `select current_setting('search_path') as path, obj_description(to_regnamespace($1), 'pg_namespace') as comment`,
    [pg.escapeIdentifier(oldSchema)],
  );
  const { path, comment } = rows[0] as (typeof rows)[number];
  const setSearchPath = (value: string) => client.query(`select set_config('search_path', $1, true)`, [value]);
  await setSearchPath(`${pg.escapeIdentifier(oldSchema)}, ${path}`);
  const current = await readAccessRules(client, oldSchema);
  await setSearchPath(path);

  let added: AccessRule[];
  let removed: AccessRule[] = [];
  if (comment?.startsWith(COMMENT_PREFIX)) {
    const declared: AccessRule[] = JSON.parse(comment.slice(COMMENT_PREFIX.length));
    added = subtractRules(current, declared);
    removed = subtractRules(declared, current);
  } else {
    // Without a record, a permissive policy may be one that the new `tables` omits on purpose.
    const declared = await readAccessRules(client, newSchema);
    const securedTables = new Set(declared.filter(({ kind }) => kind === 'flag').map(({ table }) => table));
    added = subtractRules(current, declared).filter(
      ({ kind, table }) => kind !== 'permissive' || !securedTables.has(table),
    );
  }
  if (added.length + removed.length === 0) return;
  // A rule that the new build lacks needs no removal, and may name a role that no longer exists.
  removed = subtractRules(removed, subtractRules(removed, await readAccessRules(client, newSchema)));

  const { rows: columns } = await client.query<{ relname: string; attname: string }>(
    `select relname, attname from pg_class c join pg_attribute on attrelid = c.oid where relnamespace = $1::regnamespace`,
    [pg.escapeIdentifier(newSchema)],
  );
  const hasTarget = ({ table, column }: AccessRule): boolean =>
    columns.some(({ relname, attname }) => relname === table && (column === null || attname === column));
  const statements = [
    ...removed.map(({ dropSql }) => dropSql),
    ...added.filter(hasTarget).map(({ createSql }) => createSql),
  ];
  // ALTER TABLE is refused while deferred triggers are pending.
  await client.query('set constraints all immediate');
  for (const statement of statements) {
    await client.query(statement).catch((cause: unknown) => {
      if (isLockTimeout(cause)) throw cause;
      const message = `An access rule of the serving tables cannot be applied to the new tables: ${formatError(cause)}. The statement was: ${statement}`;
      throw new SagaboxError('invalid_definition', message, { cause });
    });
  }
}
