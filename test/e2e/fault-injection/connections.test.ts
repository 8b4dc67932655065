import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { createOutbox, localTransport } from 'sagabox';
import { test } from 'vitest';
import { LOOPBACK, startProxy } from '../../../scripts/services/index.ts';
import { createDatabase } from '../../helpers/database.ts';
import {
  CREATE_EFFECTS_TABLE_SQL,
  countResults,
  createAllServices,
  createIds,
  getExpectedCounts,
  migrateServices,
  submitWorkload,
} from './services.ts';

const TEST_OPTIONS = { timeout: 120_000 };
const POLL_OPTIONS = { timeout: 90_000, interval: 100 };
const POOL_KINDS = ['its own pool', 'a plain pg.Pool'];
/** Shorter than the defaults, which the tests would have to wait for, but long enough for a loaded machine. */
const timeouts = { queryMs: 4000, stalledLoopMs: 4000, outboxLeaseMs: 2000 };
const LEASE_MS = 2000;

/** Starts every kind of service behind a proxy. `submit` writes their workload directly to the database. */
async function startServicesBehindProxy({ onTestFinished }, poolKind) {
  const database = await createDatabase();
  onTestFinished(database.drop);
  await database.rows(CREATE_EFFECTS_TABLE_SQL);
  const proxy = await startProxy(new URL(database.url).port || 5432);
  onTestFinished(proxy.close);
  const connectionString = `${proxy.rewriteUrl(database.url)}?application_name=proxied`;
  const transport = localTransport();
  const getOptions = () => {
    if (poolKind === POOL_KINDS[0]) return { connectionString, transport, timeouts };
    const pool = new pg.Pool({ connectionString, max: 4 });
    onTestFinished(() => pool.end());
    return { pool, transport, timeouts };
  };
  const services = Object.values(createAllServices(getOptions, { leaseMs: LEASE_MS }));
  const clients = createAllServices(() => ({ pool: database.pool, transport: localTransport() }));
  // The clients have the default query timeout, so a slow migration does not fail.
  await migrateServices(clients);
  onTestFinished(async () => void (await Promise.all(services.map((service) => service.stop()))));
  await Promise.all(services.map((service) => service.start()));
  return {
    ...database,
    proxy,
    countUnreadyServices: () => services.filter(({ service }) => service.getReadinessErrors().length > 0).length,
    submit: (prefix, count) => submitWorkload(clients, database.url, createIds(prefix, count)),
  };
}

test.concurrent.for(POOL_KINDS)(
  'every kind of service, on %s, survives a proxy that stops forwarding',
  TEST_OPTIONS,
  async (poolKind, context) => {
    const { proxy, rows, submit, countUnreadyServices } = await startServicesBehindProxy(context, poolKind);
    await submit('before', 40);
    await context.expect.poll(async () => (await countResults(rows)).effects, { interval: 5 }).toBeGreaterThan(0);
    // Open connections hang, as do the logins of their replacements. The proxy closes none of them.
    proxy.freeze();
    await submit('during', 10);
    await context.expect.poll(countUnreadyServices, POLL_OPTIONS).toBe(5);
    proxy.blackholeConnections();
    proxy.thaw();
    await submit('after', 10);
    await context.expect.poll(() => countResults(rows), POLL_OPTIONS).toEqual(getExpectedCounts(60));
    await context.expect.poll(countUnreadyServices, POLL_OPTIONS).toBe(0);
  },
);

test.concurrent.for(POOL_KINDS)(
  'every kind of service, on %s, survives 20 rounds of terminated backends',
  TEST_OPTIONS,
  async (poolKind, context) => {
    const { rows, submit, countUnreadyServices } = await startServicesBehindProxy(context, poolKind);
    const isProxiedSql = "datname = current_database() and application_name = 'proxied'";
    let terminatedCount = 0;
    const terminateBackends = async () => {
      terminatedCount += (await rows(`select pg_terminate_backend(pid) from pg_stat_activity where ${isProxiedSql}`))
        .length;
      return terminatedCount;
    };
    for (let round = 0; round < 20; round++) {
      await submit(`round${round}-`, 3);
      await sleep(5 * round);
      await terminateBackends();
    }
    context.expect(terminatedCount).toBeGreaterThan(5);
    // If the services reconnected slowly, fewer backends were terminated, so this continues until there are over 20.
    await context.expect.poll(terminateBackends).toBeGreaterThan(20);
    await context.expect.poll(() => countResults(rows), POLL_OPTIONS).toEqual(getExpectedCounts(60));
    await context.expect.poll(countUnreadyServices, POLL_OPTIONS).toBe(0);
  },
);

test.concurrent('a backend that is terminated during its login does not crash the process', async (context) => {
  // AuthenticationOk, ReadyForQuery and a fatal error in one packet. A real server sends this too rarely for a test.
  const encodeMessage = (type, body) =>
    Buffer.from(`${type}\0\0\0${String.fromCharCode(body.length + 4)}${body}`, 'latin1');
  const packet = Buffer.concat([
    encodeMessage('R', '\0\0\0\0'),
    encodeMessage('Z', 'I'),
    encodeMessage('E', 'SFATAL\0C57P01\0Mterminating\0\0'),
  ]);
  const server = createServer((socket) => socket.on('error', () => {}).once('data', () => socket.end(packet)));
  await once(server.listen(0, LOOPBACK), 'listening');
  context.onTestFinished(() => void server.close());
  const connectionString = `postgres://nobody@${LOOPBACK}:${server.address().port}/none`;
  const outbox = createOutbox({ name: 'publisher', connectionString, transport: localTransport() });
  await context.expect(outbox.start()).rejects.toThrow(/terminating|not queryable/);
});
