import pg from 'pg';
import { kafkaTransport } from 'sagabox/kafka';
import { balances, createDeposit, createLedger, runInTransaction, totalReducer } from './bank.ts';

// Deposits 1 to `count` into each account, concurrently with other copies of this process. Delays make commits overlap.
const [connectionString, topicPrefix, count] = process.argv.slice(2);
const pool = new pg.Pool({ connectionString });
const transport = kafkaTransport({ brokers: process.env.KAFKA_BROKERS, topicPrefix });
const ledger = createLedger(pool, transport, { outboxLeaseMs: 1500 });
ledger.project(balances);
await ledger.start();
console.log('started');
await Promise.all(
  ['a', 'b', 'c', 'd'].map(async (account, delayMs) => {
    for (let version = 0; version < Number(count);) {
      ({ version } = await ledger.load(account, totalReducer));
      if (version >= Number(count)) return;
      const appendDeposit = (tx) =>
        ledger.append(tx, account, createDeposit(version + 1), { expectedVersion: version });
      await runInTransaction(pool, appendDeposit, 2 * delayMs).catch((error) => {
        if (error.code !== 'version_conflict') throw error;
      });
    }
  }),
);
console.log('finished');
