// A relay in a process of its own. Its consumer records each delivery in the table `deliveries`.
import pg from 'pg';
import { createOutbox, localTransport } from 'sagabox';

const [connectionString, leaseMs] = process.argv.slice(2);
const pool = new pg.Pool({ connectionString, max: 1 });
const transport = localTransport();
const insertSql = `insert into deliveries (id, key, payload) select * from unnest($1::text[], $2::text[], $3::bytea[])`;
const receive = async (batch) => {
  await pool.query(
    insertSql,
    ['id', 'key', 'payload'].map((field) => batch.map((message) => message[field])),
  );
};
await transport.consumer(undefined, { group: 'mailer', topics: ['invoices'], receive }).start();
const timeouts = { outboxLeaseMs: Number(leaseMs) };
await createOutbox({ name: 'billing', connectionString, transport, timeouts }).start();
console.log('started');
