import { createHash } from 'node:crypto';
import pg from 'pg';

/**
 * A frequent statement, stored as a PL/pgSQL function. Its plan is then cached even behind PgBouncer, and can be forced
 * to use indexes: a plan made while a table was empty would otherwise keep scanning it sequentially as it grows.
 * `name` includes a hash of the definition, so that each release in a rolling deploy calls its own function.
 */
export interface StoredFunction {
  name: string;
  /** The SQL that creates the function. */
  createSql: string;
  /** The SQL that calls it with the parameters `$1`, `$2` and so on. */
  callSql: string;
}

export interface StoredFunctionSource {
  name: string;
  /** Such as `['ids text[]', 'max_rows int']`. */
  args: readonly string[];
  /** Such as `void` or `table (id text)`. */
  returns: string;
  /** A PL/pgSQL block, from `declare` or `begin` to `end`. A name that is both a variable and a column means the column. */
  body: string;
  /** Further settings for the duration of the call, such as `lock_timeout = 200`. */
  settings?: readonly string[];
  /** `stable` makes every statement in the body share the caller's snapshot. */
  volatility?: 'stable' | 'volatile';
  /** `false` omits `PLAN_SETTINGS`, for a function that reads no table. Applying them costs as much as an insert. */
  readsTables?: false;
}

const PLAN_SETTINGS = ['plan_cache_mode = force_generic_plan', 'enable_seqscan = off', 'jit = off'];

/** `schema` is the quoted name. */
export function defineStoredFunction(schema: string, source: StoredFunctionSource): StoredFunction {
  const settings = [...(source.readsTables === false ? [] : PLAN_SETTINGS), ...(source.settings ?? [])]
    .map((setting) => `set ${setting}`)
    .join(' ');
  const signatureAndBody = `(${source.args.join(', ')}) returns ${source.returns}
language plpgsql ${source.volatility ?? 'volatile'} ${settings} as $routine$
#variable_conflict use_column
${source.body.trim()}
$routine$`;
  const hash = createHash('sha256').update(schema).update(signatureAndBody).digest('hex');
  const name = `${source.name}_${hash.slice(0, 12)}`;
  const qualifiedName = `${schema}.${pg.escapeIdentifier(name)}`;
  const call = `${qualifiedName}(${source.args.map((_, i) => `$${i + 1}`).join(', ')})`;
  return {
    name,
    createSql: `create or replace function ${qualifiedName}${signatureAndBody}`,
    callSql: /^(table|setof)/.test(source.returns) ? `select * from ${call}` : `select ${call} as result`,
  };
}
