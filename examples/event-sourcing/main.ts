// Stores a bank account as events, with a read model. It uses DATABASE_URL, or else a temporary Postgres.
import { randomUUID } from 'node:crypto';
import { eq, sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { integer, pgTable, text } from 'drizzle-orm/pg-core';
import pg from 'pg';
import { createEventStore, localTransport, type Reducer, type StoredEvent, VersionConflict } from 'sagabox';
import { startPostgres } from '../../scripts/services/index.ts';

interface Amount {
  cents: number;
}

const postgres = process.env.DATABASE_URL ? undefined : await startPostgres();
const pool = new pg.Pool({ connectionString: postgres?.url ?? process.env.DATABASE_URL });
const db = drizzle(pool);
const ledger = createEventStore({ name: 'ledger', pool, transport: localTransport(), topic: 'accounts' });

const getBalanceChange = ({ type, data }: StoredEvent<Amount>): number =>
  type === 'Deposited' ? data.cents : -data.cents;
const balanceReducer: Reducer<number, Amount> = {
  name: 'balance',
  version: 1,
  initial: () => 0,
  apply: (cents, event) => cents + getBalanceChange(event),
};

// The name is unqualified, so it resolves to the projection's table in `apply`, and to the view in other queries.
const balances = pgTable('balances', { account: text().primaryKey(), cents: integer().notNull() });
const projection = ledger.project<Amount>({
  name: 'balances',
  tables: 'create table balances (account text primary key, cents int not null)',
  apply: (event, { tx }) =>
    tx
      .insert(balances)
      .values({ account: event.stream, cents: getBalanceChange(event) })
      .onConflictDoUpdate({ target: balances.account, set: { cents: sql`${balances.cents} + excluded.cents` } }),
});
await ledger.start();

async function withdraw(account: string, cents: number): Promise<boolean> {
  for (;;) {
    const { state, version } = await ledger.load(account, balanceReducer);
    if (state < cents) return false;
    try {
      await db.transaction((tx) =>
        ledger.append(tx, account, [{ type: 'Withdrew', data: { cents } }], { expectedVersion: version }),
      );
      return true;
    } catch (error) {
      if (!(error instanceof VersionConflict)) throw error;
    }
  }
}

const account = `account-${randomUUID()}`;
const deposits = Array.from({ length: 2000 }, () => ({ type: 'Deposited', data: { cents: 5 } }));
await db.transaction((tx) => ledger.append(tx, account, deposits, { expectedVersion: 0 }));

const paid = await Promise.all(Array.from({ length: 8 }, () => withdraw(account, 3000)));
console.log(`Of 8 racing withdrawals of 3000 from 10000, ${paid.filter(Boolean).length} were paid.`);

await projection.rebuild();
const [row] = await db.select().from(balances).where(eq(balances.account, account));
console.log(`The rebuilt read model shows ${row?.cents}.`);

await ledger.stop();
await pool.end();
await postgres?.close();
