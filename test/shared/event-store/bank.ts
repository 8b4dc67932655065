import { setTimeout as sleep } from 'node:timers/promises';
import { createEventStore, localTransport } from 'sagabox';

export const createDeposit = (cents) => ({ type: 'Deposited', data: { cents } });
export const totalReducer = { name: 'total', version: 1, initial: () => 0, apply: (sum, { data }) => sum + data.cents };

/** Detects gaps and duplicates: `events` equals `version` only if each event was applied once, in order. */
export const balances = {
  name: 'balances',
  tables:
    'create table balances (account text primary key, cents int not null, events int not null, version int not null)',
  apply: ({ stream, version, data }, { client }) =>
    client.query(
      `insert into balances as b values ($1, $2, 1, $3) on conflict (account) do update
       set cents = b.cents + $2, events = b.events + case when $3 = b.version + 1 then 1 else 1000 end, version = $3`,
      [stream, data.cents, version],
    ),
};

export const EXPECTED_BALANCES_SQL = `select stream as account, sum((data ->> 'cents')::int)::int as cents, count(*)::int as events,
  max(version) as version from sagabox_ledger.events group by 1 order by 1`;
export const PROJECTED_BALANCES_SQL = 'select * from balances order by account collate "C"';

export const createLedger = (pool, transport = localTransport(), timeouts = {}) =>
  createEventStore({ name: 'ledger', pool, transport, topic: 'accounts', timeouts });

export async function runInTransaction(pool, callback, beforeCommitMs = 0) {
  const client = await pool.connect();
  try {
    await client.query('begin');
    const result = await callback(client);
    if (beforeCommitMs) await sleep(beforeCommitMs);
    await client.query('commit');
    return result;
  } catch (error) {
    await client.query('rollback');
    throw error;
  } finally {
    client.release();
  }
}

export const append = (pool, ledger, stream, events, options = { expectedVersion: 'any' }) =>
  runInTransaction(pool, (tx) => ledger.append(tx, stream, events, options));
