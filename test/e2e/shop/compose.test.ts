import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { audit } from '../../../examples/shop/audit.ts';
import { createLoadOrder } from '../../../examples/shop/samples.ts';
import { SERVICES } from '../../../examples/shop/shop.ts';
import { findFreePort, Program } from '../../../scripts/services/index.ts';
import { createTestDatabase, createUniqueName } from '../../helpers/database.ts';
import { ROOT } from '../../helpers/services.ts';

const compose = parse(readFileSync(join(ROOT, 'docker-compose.yml'), 'utf8'), { merge: true });
const entrypoint = JSON.parse(/^ENTRYPOINT (.*)$/m.exec(readFileSync(join(ROOT, 'Dockerfile'), 'utf8'))[1]);
const token = 'a-token-for-the-compose-test';

test('the compose file publishes ports on loopback only', () => {
  const publishedPorts = Object.values(compose.services).flatMap(({ ports = [] }) => ports);
  expect(publishedPorts).toEqual([expect.stringMatching(/^127\.0\.0\.1:/)]);
});

test('the compose services process orders as plain processes, including one placed before the participants start', {
  timeout: 180_000,
}, async () => {
  const serviceNames = Object.keys(compose.services).filter((name) => compose.services[name].build);
  expect(serviceNames.toSorted()).toEqual(SERVICES.toSorted());

  // Each address in the compose file is replaced by a local one. An address without a replacement fails the test.
  const localAddresses = { 'kafka:9092': process.env.KAFKA_BROKERS };
  for (const [, name] of compose.configs.databases.content.matchAll(/create database (\w+)/g)) {
    const { POSTGRES_PASSWORD } = compose.services.postgres.environment;
    localAddresses[`postgres://postgres:${POSTGRES_PASSWORD}@postgres:5432/${name}`] = (await createTestDatabase()).url;
  }
  const ports = Object.fromEntries(await Promise.all(serviceNames.map(async (name) => [name, await findFreePort()])));
  localAddresses['http://gateway:3000/gateway'] = `http://127.0.0.1:${ports.gateway}/gateway`;
  const prefix = `${createUniqueName('compose')}.`;
  const buildEnvironment = (name) => ({
    DATABASE_URL: undefined,
    KAFKA_BROKERS: undefined,
    ...Object.fromEntries(
      Object.entries(compose.services[name].environment).map(([key, value]) => [
        key,
        value.startsWith('${SAGABOX_TOKEN') ? token : (localAddresses[value] ?? value),
      ]),
    ),
    PORT: `${ports[name]}`,
    KAFKA_TOPIC_PREFIX: prefix,
  });
  const startProcess = async (name) => {
    const [command, ...args] = [...entrypoint, ...compose.services[name].command];
    const program = new Program(command, args, { cwd: ROOT, env: buildEnvironment(name) });
    onTestFinished(async () => void (await program.kill()));
    await program.waitFor(/^Serving /m);
    return program;
  };
  const placeOrder = async (index) => {
    const request = {
      method: 'POST',
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(createLoadOrder(index)),
    };
    expect((await fetch(`http://127.0.0.1:${ports.order}/orders`, request)).status).toBe(201);
  };

  const orderProcess = await startProcess('order');
  await placeOrder(1);
  const otherProcesses = await Promise.all(serviceNames.filter((name) => name !== 'order').map(startProcess));
  await placeOrder(9);
  await expect
    .poll(() => audit((name) => buildEnvironment(name).DATABASE_URL), { interval: 500, timeout: 60_000 })
    .toEqual({ statuses: { completed: 1, compensated: 1 }, faults: [] });
  expect(await Promise.all([orderProcess, ...otherProcesses].map((program) => program.stop()))).toEqual([
    0, 0, 0, 0, 0, 0,
  ]);
});
