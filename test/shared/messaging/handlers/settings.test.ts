import pg from 'pg';
import { createEventStore, createOutbox, localTransport } from 'sagabox';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createTestDatabase, startService } from '../../../helpers/database.ts';
import { useSharedDatabase } from '../../../participants/runtime/harness.ts';
import { createNotes, runInTransaction, startHandler, TRANSACTIONAL_KINDS } from './harness.ts';

/** A predefined role without access to any table. */
const ROLE = 'pg_signal_backend';
const STATE_SQL = `select current_user::text as role, current_setting('search_path') as path,
  coalesce(current_setting('app.tenant', true), '') as tenant, current_setting('work_mem') as memory`;

describe.each(['serializable', 'repeatable read'])('where the default isolation level is %s', (level) => {
  const database = useSharedDatabase({ options: `-c default_transaction_isolation=${level.replace(' ', '\\ ')}` });

  test.each(TRANSACTIONAL_KINDS)('%s code gets that level, and serialization failures are retried', async (kind) => {
    const notes = await createNotes(database);
    await database.rows(notes.insertSql('0'));
    const levels = new Set();
    const { run } = await startHandler(kind, database, async (_id, { client }) => {
      const { rows } = await client.query(`select note, current_setting('transaction_isolation') from ${notes.table}`);
      levels.add(rows[0].current_setting);
      await client.query(`update ${notes.table} set note = $1`, [Number(rows[0].note) + 1]);
    });
    // Appends run sequentially, because a caller's own transaction is not retried.
    const outcomes = [];
    for (const id of 'abcdef') outcomes.push(/subscriber|projection/.test(kind) ? await run(id) : run(id));
    expect(new Set(await Promise.all(outcomes))).toEqual(new Set(['committed']));
    expect([[...levels], await notes.list()]).toEqual([[level], ['6']]);
  });
});

describe('roles and settings', () => {
  const database = useSharedDatabase({ max: 2 });

  test.each(TRANSACTIONAL_KINDS)('%s code may take a role, publish in it, and commit', async (kind) => {
    const name = `audit_${kind.toLowerCase()}`;
    const outbox = await startService(createOutbox({ name, pool: database.pool, transport: localTransport() }));
    const roles = [];
    const { run } = await startHandler(kind, database, async (id, { client, tx }) => {
      await client.query(id === 'a' ? `set local role ${ROLE}` : `set local session authorization ${ROLE}`);
      await client.query(`set local search_path = ''`);
      await outbox.publish(tx, { topic: 'audit', key: id, type: 'Seen', data: {} });
      roles.push((await client.query(STATE_SQL)).rows[0].role);
    });
    expect([await run('a'), await run('b'), roles]).toEqual(['committed', 'committed', [ROLE, ROLE]]);
    expect(await database.rows(`select key from sagabox_${name}.outbox order by key`)).toEqual([
      { key: 'a' },
      { key: 'b' },
    ]);
  });

  test('a handler may start a saga in another role', async () => {
    const otherHandler = await startHandler('handle', database, () => {});
    const { run } = await startHandler('handle', database, async (id, { client }) => {
      await client.query(`select set_config('role', $1, true)`, [ROLE]);
      await otherHandler.orchestrator.startSaga(otherHandler.saga, { id, input: { id }, tx: client });
    });
    expect(await run('a')).toBe('committed');
    expect(await otherHandler.orchestrator.waitFor('a')).toMatchObject({ status: 'completed' });
  });

  test("a deferred trigger sees the handler's settings", async () => {
    const notes = await createNotes(database);
    await database.rows(`create function stamp() returns trigger language plpgsql as $$ begin
        update ${notes.table} set note = current_setting('app.tenant'); return null; end $$;
      create constraint trigger stamp after insert on ${notes.table} initially deferred for each row execute function stamp()`);
    const { run } = await startHandler('handle', database, (_id, { client }) =>
      client.query(`set local app.tenant = 'acme'; ${notes.insertSql('unstamped')}`),
    );
    expect([await run('a'), await notes.list()]).toEqual(['committed', ['acme']]);
  });
});

test.each([
  ['handle', false],
  ['handle', true],
  ['subscriber', false],
  ['projection', true],
])('session settings of %s code do not outlast it (the pool has a hook: %s)', async (kind, hasHook) => {
  const onConnect = (client) => client.query(`set work_mem = '5MB'; set app.tenant = 'default'`);
  const database = await createTestDatabase({ max: 1, ...(hasHook && { onConnect }) });
  await database.rows(`create function enter_tenant() returns text language sql
    as $$ select set_config('app.tenant', 'hidden', false) $$`);
  const [initial] = await database.rows(STATE_SQL);
  const changes = {
    a: `set role ${ROLE}; set search_path = nowhere; set work_mem = '7MB'; set app.tenant = 'acme'`,
    b: 'select enter_tenant()',
    c: `set session authorization ${ROLE}`,
  };
  const { run } = await startHandler(kind, database, (id, { client }) => client.query(changes[id]));
  for (const id of Object.keys(changes)) {
    expect([await run(id), ...(await database.rows(STATE_SQL))]).toEqual(['committed', initial]);
  }
});

test("a projection's role and settings for one event do not reach the next event of its transaction", async () => {
  const { pool } = await createTestDatabase();
  const store = createEventStore({ name: 'ledger', topic: 'entries', pool, transport: localTransport() });
  const states = [];
  const apply = async (_event, { client }) => {
    states.push((await client.query(STATE_SQL)).rows[0]);
    await client.query(`set role ${ROLE}; set local search_path = ''; set local app.tenant = 'acme'`);
  };
  store.project({ name: 'entries', tables: 'create table entries (id text)', apply });
  await startService(store);
  const events = Array(3).fill({ type: 'Entered', data: {} });
  await runInTransaction(pool, (tx) => store.append(tx, 'a', events, { expectedVersion: 0 }));
  await expect.poll(() => states.length).toBe(3);
  expect(states).toEqual(Array(3).fill(states[0]));
});

test("output formats and the application's type parsers do not change what Sagabox reads", async () => {
  const settings = ['DateStyle=SQL,DMY', 'TimeZone=Asia/Kolkata', 'IntervalStyle=sql_standard', 'bytea_output=escape'];
  settings.push('extra_float_digits=-15', 'standard_conforming_strings=off');
  const database = await createTestDatabase({ options: settings.map((setting) => `-c ${setting}`).join(' ') });
  const { BOOL, BYTEA, INT4, INT8, FLOAT8, JSON: JSON_TYPE, JSONB, TIMESTAMPTZ } = pg.types.builtins;
  for (const typeId of [BOOL, BYTEA, INT4, INT8, FLOAT8, JSON_TYPE, JSONB, TIMESTAMPTZ, 1009]) {
    const original = pg.types.getTypeParser(typeId);
    pg.types.setTypeParser(typeId, (text) => `custom ${text}`);
    onTestFinished(() => pg.types.setTypeParser(typeId, original));
  }
  const id = 'é\\x';
  const observed = [];
  const body = async (received, { client }) =>
    observed.push([received, (await client.query(`select date '2027-01-08'::text as day, 1 as one`)).rows[0]]);
  const { run, orchestrator } = await startHandler('handle', database, body);
  const projection = await startHandler('projection', database, body);
  expect([await run(id), await projection.run(id)]).toEqual(['committed', 'committed']);
  expect(observed).toEqual(Array(2).fill([id, { day: '08/01/2027', one: 'custom 1' }]));
  const [{ at }] = await orchestrator.getHistory(id);
  expect(Math.abs(new Date(at).getTime() - Date.now())).toBeLessThan(60_000);
  const subscriber = await startHandler('subscriber', database, () => Promise.reject(new Error('No.')));
  expect(await subscriber.run(id)).toBe('No.');
});
