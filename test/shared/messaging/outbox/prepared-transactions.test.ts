import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { startService } from '../../../helpers/database.ts';
import { startTestPostgres } from '../../../helpers/services.ts';
import { append, balances, createDeposit, createLedger } from '../../event-store/bank.ts';
import { beginTransaction, createEvent, startReplica } from './harness.ts';

test('a prepared transaction that wrote the first outbox row and event is delivered after a restart', async () => {
  const cluster = await startTestPostgres({ settings: { fsync: 'off', max_prepared_transactions: 2 } });
  const pool = new pg.Pool({ connectionString: cluster.url }).on('error', () => {});
  onTestFinished(() => pool.end());
  const { outbox, mailer, publish } = await startReplica(pool);
  const ledger = createLedger(pool);
  const projection = ledger.project(balances);
  await startService(ledger);
  const readAccounts = async () =>
    (await pool.query('select account from balances order by 1')).rows.map(({ account }) => account);
  async function prepareWrites(name, number) {
    const client = (await beginTransaction(pool)).on('error', () => {});
    await outbox.publish(client, createEvent(name, number));
    await ledger.append(client, name, createDeposit(1), { expectedVersion: 0 });
    await client.query(`prepare transaction '${name}'`);
  }

  await prepareWrites('before', 0);
  await Promise.all([outbox.stop(), ledger.stop()]);
  await cluster.stop('immediate');
  await cluster.start();
  await Promise.all([outbox.start(), ledger.start()]);
  await publish(createEvent('plain', 1));
  await append(pool, ledger, 'plain', createDeposit(1));
  await expect.poll(() => outbox.service.getReadinessErrors().join()).toMatch(/A prepared transaction from before/);
  await expect.poll(async () => (await projection.status()).error).toMatch(/A prepared transaction from before/);

  // A transaction prepared since the restart delays only its own messages.
  await prepareWrites('since', 2);
  await pool.query(`commit prepared 'before'`);
  await expect.poll(mailer.getNumbers).toEqual([0, 1]);
  await expect.poll(readAccounts).toEqual(['before', 'plain']);
  await pool.query(`commit prepared 'since'`);
  await expect.poll(mailer.getNumbers).toEqual([0, 1, 2]);
  await expect.poll(readAccounts).toEqual(['before', 'plain', 'since']);
});
