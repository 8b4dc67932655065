import { randomUUID } from 'node:crypto';
import { createParticipant, defineCommand, localTransport } from 'sagabox';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { z } from 'zod';
import { ServiceContainer } from '../../../shared/messaging/service-container.ts';
import { createJsonMessage } from '../../../shared/protocol/message.ts';
import { decodeReply, getCommandTopic, REQUEST_TYPE } from '../../../shared/protocol/requests-and-replies.ts';
import { createDatabase, createUniqueName, startService } from '../../helpers/database.ts';

const Order = z.object({ sku: z.string() });
const Receipt = z.object({ n: z.number() });

/**
 * The age of `issuedAt` on each path of a command. A fresh command runs without a lookup of its row, as in a healthy
 * system (participants/runtime/new-step-cache.ts). A delayed one is looked up first.
 */
const COMMAND_AGE_MS = { fresh: 0, delayed: 500 };
export const COMMAND_PATHS = Object.keys(COMMAND_AGE_MS);

/** Creates one database for a suite. Each test has its own participant, schema and effects table in it. */
export function useSharedDatabase(poolOptions = {}, commandPath = 'fresh') {
  const database = { commandPath };
  beforeAll(async () => {
    Object.assign(database, await createDatabase(poolOptions));
  });
  afterAll(() => database.drop());
  return database;
}

/** Acts as an orchestrator: it sends requests through `transport` and collects the replies. */
export async function createParticipantHarness(database, transport = localTransport()) {
  const replies = [];
  const seenMessageIds = new Set();
  const name = createUniqueName('p');
  const schema = `sagabox_${name}`;
  const effectsTable = `${name}_effects`;
  await database.rows(`create table ${effectsTable} (n serial, saga text, action text)`);
  const orchestratorService = new ServiceContainer('test', {
    name: createUniqueName('o'),
    pool: database.pool,
    transport,
  });
  const replyTo = `${name}.replies`;
  const producer = transport.producer(orchestratorService);
  const consumer = transport.consumer(orchestratorService, {
    group: orchestratorService.name,
    topics: [replyTo],
    async receive(messages) {
      for (const message of messages) {
        if (!seenMessageIds.has(message.id)) replies.push({ ...decodeReply(message), envelope: message });
        seenMessageIds.add(message.id);
      }
    },
  });
  await consumer.start();
  onTestFinished(async () => {
    await consumer.stop();
    await producer.close();
  });
  const issueTimes = new Map();
  // All requests for one step carry the time of the first, as an orchestrator's do.
  const getIssuedAt = (id) => issueTimes.getOrInsert(id, Date.now() - COMMAND_AGE_MS[database.commandPath ?? 'fresh']);
  const createMessage = (id, fields = {}, messageContext = {}) =>
    createJsonMessage(
      // `time` is 5 ms ahead, so that the message never predates a participant that has just started.
      {
        topic: getCommandTopic(name),
        key: id,
        type: REQUEST_TYPE,
        source: 'test',
        time: new Date(Date.now() + 5).toISOString(),
      },
      {
        kind: 'run',
        command: 'work',
        sagaId: id,
        stepId: `${id}:1`,
        issuedAt: getIssuedAt(id),
        round: 0,
        replyTo,
        input: { sku: id },
        ...fields,
      },
      messageContext,
    );
  const deliver = async (...messages) => (await producer.send(messages)).durable;
  const getReplies = (id, kind = 'run') => replies.filter((reply) => reply.sagaId === id && reply.kind === kind);
  const getFinalReplies = (id, kind = 'run') => getReplies(id, kind).filter(({ outcome }) => outcome !== 'retrying');
  const waitForReply = async (id, kind = 'run', index = 0) => {
    await expect.poll(() => getFinalReplies(id, kind).length, { interval: 5 }).toBeGreaterThan(index);
    return getFinalReplies(id, kind)[index];
  };
  const createTestParticipant = (options = {}) =>
    createParticipant({ name, transport, ...(options.connectionString ? {} : { pool: database.pool }), ...options });
  return {
    name,
    schema,
    effectsTable,
    replies,
    createMessage,
    deliver,
    getReplies,
    getFinalReplies,
    waitForReply,
    createParticipant: createTestParticipant,
    defineCommand: (options = {}) =>
      defineCommand({ participant: name, name: 'work', input: Order, output: Receipt, ...options }),
    send: (id, fields = {}) => deliver(createMessage(id, fields)),
    /** Sends a request and returns its final reply. */
    async sendAndWait(id, fields = {}) {
      const replyCount = getFinalReplies(id, fields.kind).length;
      await deliver(createMessage(id, fields));
      return waitForReply(id, fields.kind, replyCount);
    },
    /** Starts a second replica on a separate transport. The first replica's relay sends its replies. */
    async startReplica(addHandler) {
      const replicaTransport = localTransport();
      await startService(addHandler(createTestParticipant({ transport: replicaTransport, outbox: { relay: false } })));
      const sender = replicaTransport.producer(orchestratorService);
      return { send: async (id, fields = {}) => (await sender.send([createMessage(id, fields)])).durable };
    },
    insertEffect: async (client, saga, action = 'run') =>
      (await client.query(`insert into ${effectsTable} (saga, action) values ($1, $2) returning n`, [saga, action]))
        .rows[0],
    getEffects: async (saga) =>
      (await database.rows(`select action from ${effectsTable} where saga = $1 order by n`, [saga])).map(
        ({ action }) => action,
      ),
    countRows: async (table) => Number((await database.rows(`select count(*) from ${schema}.${table}`))[0].count),
  };
}

export const waitForever = () => new Promise(() => {});
export const createIds = (count, prefix = randomUUID().slice(0, 4)) =>
  Array.from({ length: count }, (_, index) => `${prefix}${index}`);
