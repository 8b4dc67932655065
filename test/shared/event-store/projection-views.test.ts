import { expect, onTestFinished, test } from 'vitest';
import { createDatabase, createUniqueName, startService } from '../../helpers/database.ts';
import { append, balances, createDeposit, createLedger, runInTransaction } from './bank.ts';

const REORDERED = {
  name: 'balances',
  version: 2,
  tables: 'create table balances (cents bigint, account text)',
  apply: ({ stream, data }, { client }) => client.query('insert into balances values ($1, $2)', [data.cents, stream]),
};

async function createFixture() {
  const database = await createDatabase();
  const { pool, rows } = database;
  const roles = ['reader', 'auditor', 'analyst'].map(createUniqueName);
  for (const role of roles) await rows(`create role ${role}`);
  onTestFinished(async () => {
    await rows(`drop owned by ${roles} cascade; drop role ${roles}`);
    await database.drop();
  });
  async function deployProjection(definition) {
    const ledger = createLedger(pool);
    const projection = ledger.project(definition);
    return { ledger: await startService(ledger), projection };
  }
  const { ledger } = await deployProjection(balances);
  await append(pool, ledger, 'a', createDeposit(7));
  const queryAs = (role, sql) =>
    runInTransaction(pool, async (client) => {
      await client.query(`set local role ${role}`);
      return (await client.query(sql)).rows;
    });
  return { rows, roles, deployProjection, queryAs };
}

test('a view that is created again keeps its grants, column grants and dependent views', async () => {
  const { rows, roles, deployProjection, queryAs } = await createFixture();
  const [reader, auditor, analyst] = roles;
  await rows(`grant select on balances to ${reader} with grant option;
    grant select (account, events) on balances to ${auditor};
    create view rich with (security_barrier) as select account from balances where cents > 5;
    alter view rich owner to ${reader};
    create view "Rich names" as select account as name from rich join balances using (account);
    comment on column "Rich names".name is 'The account''s name';
    grant select on "Rich names" to public;
    alter default privileges grant select on tables to ${analyst}`);
  const { projection } = await deployProjection(REORDERED);
  await expect.poll(() => projection.status()).toMatchObject({ version: 2, rebuild: undefined });
  await projection.rebuild();

  expect(await queryAs(reader, 'select * from balances')).toEqual([{ cents: '7', account: 'a' }]);
  expect(await queryAs(auditor, 'select account from balances')).toEqual([{ account: 'a' }]);
  await expect(queryAs(auditor, 'select cents from balances')).rejects.toThrow(/permission denied/);
  await expect(queryAs(analyst, 'select from balances')).rejects.toThrow(/permission denied/);
  expect(await queryAs(analyst, 'select * from "Rich names"')).toEqual([{ name: 'a' }]);
  expect(
    await rows(`select relowner::regrole::text as owner, reloptions, col_description('"Rich names"'::regclass, 1) as comment,
      has_table_privilege('${reader}', 'balances', 'select with grant option') as grantable from pg_class where relname = 'rich'`),
  ).toEqual([{ owner: reader, reloptions: ['security_barrier=true'], comment: "The account's name", grantable: true }]);
});

test('a dependent view that needs a removed column stops the switch, and is named', async () => {
  const { rows, deployProjection } = await createFixture();
  await rows('create view activity as select events from balances');
  const { projection } = await deployProjection(REORDERED);
  await expect.poll(async () => (await projection.status()).rebuild?.error).toMatch(/public.activity.*events/);
  await expect.poll(() => rows('select * from activity')).toEqual([{ events: 1 }]);
  await rows('drop view activity');
  await expect.poll(() => projection.status()).toMatchObject({ version: 2, rebuild: undefined });
});

test('a view that moves to another schema keeps its grants, under the largest timeoutMs', async () => {
  const { rows, roles, deployProjection, queryAs } = await createFixture();
  await rows(`create schema reports; grant usage on schema reports to public; grant select on balances to ${roles[0]}`);
  const { projection } = await deployProjection({ ...REORDERED, schema: 'reports', timeoutMs: 2 ** 31 - 1 });
  await expect.poll(() => projection.status()).toMatchObject({ version: 2, rebuild: undefined });
  expect(await queryAs(roles[0], 'select account from reports.balances')).toEqual([{ account: 'a' }]);
});

test('a switch keeps view options, and the policies and grants that were added to the tables', async () => {
  const { rows, roles, deployProjection, queryAs } = await createFixture();
  const [reader, auditor] = roles;
  const [{ name }] = await rows(
    `select oid::regclass::text as name from pg_class where relname = 'balances' and relkind = 'r'`,
  );
  await rows(`alter view balances set (security_invoker, security_barrier);
    grant select on balances, ${name} to ${reader}, ${auditor};
    alter table ${name} enable row level security;
    create policy audit on ${name} for select to ${auditor} using (cents > 0)`);
  const { projection } = await deployProjection(REORDERED);
  await expect.poll(() => projection.status()).toMatchObject({ version: 2, rebuild: undefined });
  await projection.rebuild();
  expect(await queryAs(reader, 'select account from balances')).toEqual([]);
  expect(await queryAs(auditor, 'select account from balances')).toEqual([{ account: 'a' }]);
  expect(await rows(`select reloptions from pg_class where oid = 'balances'::regclass`)).toEqual([
    { reloptions: ['security_invoker=true', 'security_barrier=true'] },
  ]);
});

test('a switch restores neither a policy that was dropped nor one that the new version omits', async () => {
  const { rows, deployProjection } = await createFixture();
  const deployPolicies = async (version, names) => {
    const tables = [REORDERED.tables, ...names.map((name) => `create policy ${name} on balances using (true)`)].join(
      ';',
    );
    const { projection } = await deployProjection({ ...REORDERED, version, tables });
    await expect.poll(() => projection.status()).toMatchObject({ version, rebuild: undefined });
  };
  await deployPolicies(2, ['kept', 'dropped', 'omitted']);
  const [{ schemaname }] = await rows('select schemaname from pg_policies');
  await rows(`drop policy dropped on "${schemaname}".balances`);
  await deployPolicies(3, ['kept', 'dropped']);
  expect(await rows('select policyname from pg_policies')).toEqual([{ policyname: 'kept' }]);
});
