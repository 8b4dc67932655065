// `saga_versions` stores the structure of each version's machine, and `replicas` the versions that each process runs.
import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import type { Database } from '../../shared/postgres/database.ts';
import type { ServiceContext } from '../../shared/service/context.ts';
import { SagaboxError } from '../../shared/util/errors.ts';
import type { Saga } from '../definition/saga.ts';
import { describeStructure, diffStructures } from '../definition/structure.ts';
import { LIVE_STATUSES } from './schema.ts';

const RETRY_INTERVAL_MS = 200;
const LOCK_TIMEOUT_MS = 30_000;
const MAX_CHANGES_SHOWN = 12;

/** The advisory lock that a change of structure holds exclusively, and that users of a structure share. */
const LOCK_ID_SQL = 'hashtextextended($1, 0)';

interface StructureChange {
  saga: Saga;
  structure: string[];
  differences: string[];
  isNew: boolean;
}

export function formatVersionKey(saga: string, version: number): string {
  return `${saga} ${version}`;
}

/**
 * Records each machine's structure and, atomically, the replica `replicaId`. Throws `structure_changed` if a structure
 * has changed under a version that has live sagas or that another replica runs. To distinguish a running replica from
 * a killed one, it waits for the replica's next heartbeat or for `timeouts.replicaHeartbeatMs`.
 */
export async function registerVersions(
  service: ServiceContext,
  sagas: readonly Saga[],
  replicaId?: string,
): Promise<void> {
  const { db } = service;
  const firstHeartbeats = new Map<string, string>();
  const deadline = performance.now() + LOCK_TIMEOUT_MS;

  const tryRegister = async (client: pg.ClientBase): Promise<boolean> => {
    await acquireSharedLock(db, client);
    const changes = await findStructureChanges(db, sagas, client);
    const replacements = changes.filter(({ isNew }) => !isNew);
    if (replacements.length > 0) {
      // A blocking request would queue every other process behind the longest open transaction.
      const lockQuery = `select pg_try_advisory_xact_lock(${LOCK_ID_SQL}) as "isLocked"`;
      const [lock] = await db.query<{ isLocked: boolean }>(lockQuery, [getLockName(db)], { client });
      let isBlocked = !lock?.isLocked;
      for (const change of replacements) {
        await assertNoLiveSagas(db, change, client);
        if (await checkReplicas(service, change, replicaId, firstHeartbeats, client)) isBlocked = true;
        if (isBlocked && performance.now() > deadline)
          throw createChangedError(change, 'which another process is using');
      }
      if (isBlocked) return false;
    }
    for (const { saga, structure, isNew } of changes) {
      const writtenRows = await db.query(
        `insert into ${db.schema}.saga_versions (saga, version, structure) values ($1, $2, $3)
         on conflict (saga, version) do ${isNew ? 'nothing' : 'update set structure = excluded.structure'} returning 1`,
        [saga.name, saga.version, JSON.stringify(structure)],
        { client },
      );
      // Another process inserted the version first. The next attempt compares the two structures.
      if (writtenRows.length === 0) return false;
    }
    if (replicaId) await recordHeartbeat(db, sagas, replicaId, client);
    return true;
  };

  // The jitter separates two processes that each hold the shared lock and request the exclusive one.
  while (!(await db.transaction(tryRegister, Infinity))) await sleep(RETRY_INTERVAL_MS * Math.random());
}

/** Records that replica `replicaId` is running, and returns the sagas whose stored structure has been replaced. */
export async function recordHeartbeat(
  db: Database,
  sagas: readonly Saga[],
  replicaId: string,
  client?: pg.ClientBase,
): Promise<Saga[]> {
  const outdated = (await findStructureChanges(db, sagas, client))
    .filter(({ isNew }) => !isNew)
    .map(({ saga }) => saga);
  const versionKeys = sagas
    .filter((saga) => !outdated.includes(saga))
    .map(({ name, version }) => formatVersionKey(name, version));
  await db.query(
    `insert into ${db.schema}.replicas (id, versions, seen_at) values ($1, $2, now())
     on conflict (id) do update set versions = excluded.versions, seen_at = excluded.seen_at`,
    [replicaId, versionKeys],
    { client },
  );
  return outdated;
}

export async function deleteReplica(db: Database, replicaId: string): Promise<void> {
  await db.query(`delete from ${db.schema}.replicas where id = $1`, [replicaId], { timeoutMs: 1000 });
}

/**
 * Throws `structure_changed` if another process has replaced the structure of one of `sagas`. With `client`, no
 * structure can be replaced until the client's transaction ends.
 */
export async function verifyVersions(
  db: Database,
  sagas: readonly Saga[],
  client: pg.ClientBase | undefined,
): Promise<void> {
  if (client) await acquireSharedLock(db, client);
  const change = (await findStructureChanges(db, sagas, client)).find(({ isNew }) => !isNew);
  if (change) throw createChangedError(change, 'which another process has since registered with a different structure');
}

function getLockName(db: Database): string {
  return `sagabox versions ${db.schemaName}`;
}

async function acquireSharedLock(db: Database, client: pg.ClientBase): Promise<void> {
  await db.query(`select pg_advisory_xact_lock_shared(${LOCK_ID_SQL})`, [getLockName(db)], { client });
}

const digests = new WeakMap<Saga, string>();

function getDigest(saga: Saga): string {
  return digests.getOrInsertComputed(saga, () => hash('sha256', JSON.stringify(describeStructure(saga))));
}

/** Returns the sagas whose structure is not stored or differs, in key order so that concurrent inserts cannot deadlock. */
async function findStructureChanges(
  db: Database,
  sagas: readonly Saga[],
  client: pg.ClientBase | undefined,
): Promise<StructureChange[]> {
  const rows = await db.query<{ index: number; structure: string | null }>(
    `select local.position::int - 1 as index, stored.structure::text as structure
     from unnest($1::text[], $2::int[], $3::text[]) with ordinality as local (saga, version, digest, position)
     left join ${db.schema}.saga_versions stored on stored.saga = local.saga and stored.version = local.version
     where encode(sha256(convert_to(stored.structure::text, 'utf8')), 'hex') is distinct from local.digest
     order by local.saga, local.version`,
    [sagas.map(({ name }) => name), sagas.map(({ version }) => version), sagas.map(getDigest)],
    { client },
  );
  return rows.flatMap((row) => {
    const saga = sagas[row.index] as Saga;
    const structure = describeStructure(saga);
    const differences = diffStructures(JSON.parse(row.structure ?? '[]'), structure);
    return differences.length > 0 ? { saga, structure, differences, isNew: row.structure === null } : [];
  });
}

async function assertNoLiveSagas(db: Database, change: StructureChange, client: pg.ClientBase): Promise<void> {
  const [row] = await db.query<{ count: number }>(
    `select count(*)::int as count from ${db.schema}.sagas where status = any ($1) and saga = $2 and version = $3`,
    [LIVE_STATUSES, change.saga.name, change.saga.version],
    { client },
  );
  if (!row?.count) return;
  throw createChangedError(change, `which would strand ${row.count} live saga${row.count === 1 ? '' : 's'}`);
}

/**
 * Returns whether another replica may be running the version, and throws once one has sent a heartbeat later than the
 * one in `firstHeartbeats` (replica id → timestamp).
 */
async function checkReplicas(
  { db, timeouts }: ServiceContext,
  change: StructureChange,
  ownId: string | undefined,
  firstHeartbeats: Map<string, string>,
  client: pg.ClientBase,
): Promise<boolean> {
  const replicas = await db.query<{ id: string; heartbeat: string }>(
    `select id, extract(epoch from seen_at)::text as heartbeat from ${db.schema}.replicas
     where $1 = any (versions) and id is distinct from $2 and seen_at > now() - $3 * interval '1 ms'`,
    [formatVersionKey(change.saga.name, change.saga.version), ownId, timeouts.replicaHeartbeatMs],
    { client },
  );
  if (replicas.some(({ id, heartbeat }) => firstHeartbeats.getOrInsert(id, heartbeat) !== heartbeat)) {
    throw createChangedError(change, 'which another replica is running with the previous structure');
  }
  return replicas.length > 0;
}

function createChangedError({ saga: { name, version }, differences }: StructureChange, reason: string): SagaboxError {
  const lines = differences.slice(0, MAX_CHANGES_SHOWN);
  if (differences.length > lines.length) lines.push(`and ${differences.length - lines.length} more`);
  return new SagaboxError(
    'structure_changed',
    `The machine of saga "${name}" has changed under version ${version}, ${reason}:\n- ${lines.join('\n- ')}\nGive the new machine version ${version + 1}, and list both in \`sagas\`.`,
  );
}
