// Runs every kind of service until SIGTERM. The process must then exit without `process.exit`, so a handle that
// `stop()` leaves open fails the test.
import pg from 'pg';
import { kafkaTransport } from 'sagabox/kafka';
import { createAllServices, createTestSelfListener } from './services.ts';

// The next replica waits for the leases that this one cannot release. The query timeout keeps its default, because the
// test shows that `stop()` does not wait for it.
const LEASE_MS = 2000;

const { connectionString, usesPlainPool, brokers, topicPrefix, stopTimeoutMs } = JSON.parse(process.argv[2]);
const transport = kafkaTransport({ brokers, topicPrefix, topics: { partitions: 2 } });
const getOptions = () => ({
  // `stop()` does not end the application's pool, so its idle connections must not keep the process alive.
  ...(usesPlainPool ? { pool: new pg.Pool({ connectionString, allowExitOnIdle: true }) } : { connectionString }),
  transport,
  stopTimeoutMs,
  timeouts: { outboxLeaseMs: LEASE_MS },
});
const services = {
  ...createAllServices(getOptions, { leaseMs: LEASE_MS }),
  selfListener: createTestSelfListener(getOptions()),
};
await Promise.all(Object.values(services).map((service) => service.start()));

process.once('SIGTERM', async () => {
  const startedAt = performance.now();
  const measureStop = async ([kind, service]) => [kind, await service.stop().then(() => performance.now() - startedAt)];
  const durationsMs = Object.fromEntries(await Promise.all(Object.entries(services).map(measureStop)));
  console.log(`Stopped ${JSON.stringify(durationsMs)}`);
  setInterval(() => console.log(`Open: ${process.getActiveResourcesInfo()}`), 400).unref();
});
console.log('Started');
