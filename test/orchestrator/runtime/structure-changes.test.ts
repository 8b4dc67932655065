import { randomUUID } from 'node:crypto';
import { createOrchestrator, localTransport } from 'sagabox';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { createTestDatabase, startService } from '../../helpers/database.ts';
import { defineTestSaga } from './harness.ts';

const REPLICAS = 'sagabox_orchestrator.replicas';
const createSaga = (state) => defineTestSaga({ [state]: { on: { go: 'done' } } }, { signals: { go: z.object({}) } });
const [original, changed] = [createSaga('waiting'), createSaga('review')];
const structureChanged = { code: 'structure_changed' };

async function createDeployment(timeouts = {}) {
  const database = await createTestDatabase();
  const transport = localTransport();
  return {
    ...database,
    createReplica: (saga) => createOrchestrator({ pool: database.pool, transport, sagas: [saga], timeouts }),
  };
}

test('a changed machine is refused while a replica runs the previous one, and accepted once it has stopped', async () => {
  const { createReplica } = await createDeployment();
  const previous = await startService(createReplica(original));
  await Promise.all([
    expect(createReplica(changed).start()).rejects.toThrow(/another replica is running[\s\S]*version 2/),
    expect(createReplica(changed).startSaga(changed, { id: 's', input: {} })).rejects.toMatchObject(structureChanged),
  ]);
  await previous.stop();
  await startService(createReplica(changed));
  await expect(previous.start()).rejects.toMatchObject(structureChanged);
});

test('of replicas that start together with two structures, only those with one structure start', async () => {
  const { createReplica } = await createDeployment();
  const sagas = [original, changed, original, changed];
  const results = await Promise.allSettled(sagas.map((saga) => startService(createReplica(saga))));
  expect(new Set(sagas.filter((_, index) => results[index].status === 'fulfilled')).size).toBe(1);
  for (const { reason } of results.filter(({ status }) => status === 'rejected')) {
    expect(reason).toMatchObject(structureChanged);
  }
});

test('a killed replica delays a changed machine only until its heartbeat times out', async () => {
  const { createReplica, rows } = await createDeployment({ replicaHeartbeatMs: 300 });
  await (await startService(createReplica(original))).stop();
  await rows(`insert into ${REPLICAS} values ($1, '{"job 1"}', now())`, [randomUUID()]);
  const replica = await startService(createReplica(changed));
  await replica.startSaga(changed, { id: 's', input: {} });
  expect((await replica.getSaga('s')).state).toBe('review');
});

test('a process that was never started refuses to run a machine that has since changed', async () => {
  const { createReplica } = await createDeployment();
  await (await startService(createReplica(original))).stop();
  const client = createReplica(original);
  await client.startSaga(original, { id: 'first', input: {} });
  await client.signal('first', { type: 'go' });

  const replica = await startService(createReplica(changed));
  await replica.startSaga(changed, { id: 'second', input: {} });
  await expect(client.startSaga(original, { id: 'third', input: {} })).rejects.toMatchObject(structureChanged);
  await expect(client.signal('second', { type: 'go' })).rejects.toMatchObject(structureChanged);
  expect(await replica.getSaga('second')).toMatchObject({ status: 'running', state: 'review' });
});

test('a replica that missed a change of structure stops running that version', async () => {
  const { createReplica, rows } = await createDeployment({ replicaHeartbeatMs: 300 });
  const replica = await startService(createReplica(original));
  await rows(`update sagabox_orchestrator.saga_versions set structure = '["another structure"]'`);
  await expect.poll(() => rows(`select versions from ${REPLICAS}`)).toEqual([{ versions: [] }]);
  await expect(replica.startSaga(original, { id: 's', input: {} })).rejects.toMatchObject({
    code: 'version_not_deployed',
  });
});
