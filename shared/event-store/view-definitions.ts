import type pg from 'pg';

/** What is needed to create a view again after a `DROP VIEW`. Names are quoted. */
interface ViewDefinition {
  /** Schema-qualified. */
  name: string;
  createSql: string;
  owner: string;
  /** Such as `security_invoker=true`, separated by commas. */
  options: string | null;
  /** `column` is null for the whole view. */
  grants: { privilege: string; column: string | null; grantee: string; isGrantable: boolean }[];
  comments: { column: string | null; literal: string }[];
}

const GRANTEE_SQL = `case when acl.grantee = 0 then 'public' else acl.grantee::regrole::text end`;

/**
 * A view with triggers, rules or column defaults is left out, as is a materialized view. Dropping the view that it
 * depends on then fails, so that no user object is lost.
 */
const READ_DEFINITIONS_SQL = `
with recursive closure (oid, depth) as (
  select name::regclass::oid, 0 from unnest($1::text[]) name
  union
  select c.oid, depth + 1 from closure
    join pg_depend d on d.refclassid = 'pg_class'::regclass and d.refobjid = closure.oid and d.classid = 'pg_rewrite'::regclass
    join pg_rewrite r on r.oid = d.objid
    join pg_class c on c.oid = r.ev_class and c.oid <> closure.oid and c.relkind = 'v' and c.relpersistence <> 't'
  where depth < 100
    and not exists (select from pg_trigger where tgrelid = c.oid)
    and not exists (select from pg_rewrite where ev_class = c.oid and rulename <> '_RETURN')
    and not exists (select from pg_attrdef where adrelid = c.oid)
)
select json_build_object(
  'name', name,
  'createSql', format('create view %s %s as %s', name, 'with (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(c.oid)),
  'options', array_to_string(reloptions, ', '),
  'owner', relowner::regrole::text,
  'grants', array(
    select json_build_object('privilege', privilege_type, 'column', column_name, 'grantee', ${GRANTEE_SQL}, 'isGrantable', is_grantable)
    from (select null as column_name, coalesce(relacl, acldefault('r', relowner)) as items
      union all select quote_ident(attname), attacl from pg_attribute where attrelid = c.oid and attacl is not null) lists,
      aclexplode(items) acl),
  'comments', array(
    select json_build_object('column', quote_ident(attname), 'literal', quote_literal(description))
    from pg_description left join pg_attribute on attrelid = objoid and attnum = objsubid
    where classoid = 'pg_class'::regclass and objoid = c.oid))::text as definition
from (select oid, max(depth) as depth from closure group by oid) deepest
  join pg_class c using (oid) join pg_namespace n on n.oid = relnamespace,
  format('%I.%I', nspname, relname) name
order by depth`;

/** Reads the views named in `names` and all views that depend on them. Each view follows those that it selects from. */
export async function readViewDefinitions(client: pg.ClientBase, names: string[]): Promise<ViewDefinition[]> {
  const { rows } = await client.query<{ definition: string }>(READ_DEFINITIONS_SQL, [names]);
  return rows.map(({ definition }) => JSON.parse(definition));
}

/** Gives the new view `name` exactly the owner, options, grants and comments of `definition`, except those of removed columns. */
export async function restoreViewMetadata(
  client: pg.ClientBase,
  name: string,
  definition: ViewDefinition,
): Promise<void> {
  await client.query(`alter view ${name} owner to ${definition.owner}`);
  const { rows } = await client.query<{ kind: 'column' | 'grantee'; identifier: string }>(
    `select 'column' as kind, quote_ident(attname) as identifier from pg_attribute where attrelid = $1::regclass
     union select 'grantee', ${GRANTEE_SQL} from pg_class, aclexplode(relacl) acl where oid = $1::regclass`,
    [name],
  );
  const columns = new Set(rows.filter(({ kind }) => kind === 'column').map(({ identifier }) => identifier));
  const hasTarget = ({ column }: { column: string | null }): boolean => column === null || columns.has(column);
  const statements = [
    ...(definition.options ? [`alter view ${name} set (${definition.options})`] : []),
    // ALTER DEFAULT PRIVILEGES may have granted what had been revoked from the old view.
    ...rows
      .filter(({ kind }) => kind === 'grantee')
      .map(({ identifier }) => `revoke all on ${name} from ${identifier}`),
    ...definition.grants.filter(hasTarget).map(({ privilege, column, grantee, isGrantable }) => {
      const columnList = column === null ? '' : ` (${column})`;
      return `grant ${privilege}${columnList} on ${name} to ${grantee}${isGrantable ? ' with grant option' : ''}`;
    }),
    ...definition.comments
      .filter(hasTarget)
      .map(
        ({ column, literal }) =>
          `comment on ${column === null ? `view ${name}` : `column ${name}.${column}`} is ${literal}`,
      ),
  ];
  await client.query(statements.join(';\n'));
}
