import { createOutbox, createSubscriber } from 'sagabox';
import { kafkaTransport } from 'sagabox/kafka';
import { serviceApi } from 'sagabox/support';
import { expect, test } from 'vitest';
import { createTestDatabase, createUniqueName, startService } from '../../helpers/database.ts';
import { startTestProxy } from '../../helpers/services.ts';
import { serveRouter, tokens } from './harness.ts';

test('readiness fails while the database or broker is unresponsive, and then recovers without losing messages', async () => {
  const { url, pool } = await createTestDatabase();
  const proxy = await startTestProxy(new URL(url).port || 5432);
  const brokerProxy = await startTestProxy(process.env.KAFKA_BROKERS.split(':').at(-1));
  const topicPrefix = `${createUniqueName('ready')}.`;
  const kafka = { brokers: process.env.KAFKA_BROKERS, topicPrefix, topics: { partitions: 1 } };
  const transport = kafkaTransport(kafka);
  const receivedKeys = [];
  const timeouts = { queryMs: 3000, stalledLoopMs: 3000 };
  const proxiedDatabaseOptions = { connectionString: proxy.rewriteUrl(url), transport, timeouts };
  const [relay, consumer, healthy] = await Promise.all(
    [
      createOutbox({ ...proxiedDatabaseOptions, name: 'billing' }),
      createSubscriber({ ...proxiedDatabaseOptions, name: 'mailer' }).on(
        'invoices',
        ({ key }) => void receivedKeys.push(key),
      ),
      createOutbox({ pool, transport, name: 'shop' }),
    ].map(startService),
  );
  const httpClients = await Promise.all(
    [relay, consumer, healthy].map((service) => serveRouter(serviceApi(service, { tokens }))),
  );
  const getStatuses = (path) => Promise.all(httpClients.map(async (get) => (await get(path)).status));
  const pollReadiness = () => expect.poll(() => getStatuses('/readyz'), { interval: 200, timeout: 45_000 });
  const publish = async (outbox, key) => {
    const client = await pool.connect();
    await client.query('begin');
    await outbox.publish(client, { topic: 'invoices', key, type: 'Issued', data: {} });
    await client.query('commit').finally(() => client.release());
  };
  await pollReadiness().toEqual([200, 200, 200]);

  proxy.freeze();
  await publish(relay, 'unsent');
  await publish(healthy, 'unread');
  // A Kafka client bypasses the proxy once it has the broker's own address, so freeze the proxy before these start.
  brokerProxy.freeze();
  const proxiedBrokerOptions = {
    pool,
    timeouts,
    transport: kafkaTransport({ ...kafka, brokers: `127.0.0.1:${brokerProxy.port}` }),
  };
  const lateServices = [
    createOutbox({ ...proxiedBrokerOptions, name: 'till' }),
    createSubscriber({ ...proxiedBrokerOptions, name: 'audit' }).on('invoices', () => {}),
  ];
  await Promise.all(lateServices.map(startService));
  for (const service of lateServices) httpClients.push(await serveRouter(serviceApi(service, { tokens })));
  await publish(lateServices[0], 'blocked');
  await pollReadiness().toEqual([503, 503, 200, 503, 503]);
  expect((await (await httpClients[0]('/readyz')).json()).problems).toContainEqual(
    expect.stringMatching(/^billing: .*(relay|lease)/i),
  );
  expect(await getStatuses('/healthz')).toEqual([200, 200, 200, 200, 200]);
  expect((await consumer.metrics.getSingleMetric('sagabox_ready').get()).values[0].value).toBe(0);
  expect(receivedKeys).toEqual([]);

  proxy.thaw();
  brokerProxy.thaw();
  await pollReadiness().toEqual([200, 200, 200, 200, 200]);
  // A handler whose transaction lost its connection runs again.
  await expect.poll(() => [...new Set(receivedKeys)].sort()).toEqual(['blocked', 'unread', 'unsent']);
}, 120_000);
