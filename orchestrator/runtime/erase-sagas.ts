import { hash } from 'node:crypto';
import type pg from 'pg';
import { z } from 'zod';
import type { Subscriptions } from '../../shared/messaging/subscriber/subscriptions.ts';
import { createEraseMessage } from '../../shared/protocol/erasure.ts';
import type { Message } from '../../shared/protocol/message.ts';
import { getCommandTopic, getReplyTopic } from '../../shared/protocol/requests-and-replies.ts';
import { SagaboxError } from '../../shared/util/errors.ts';
import { formatTimestamp } from '../../shared/util/format-timestamp.ts';
import { checkId } from '../../shared/util/identifiers.ts';
import { parseWithSchema } from '../../shared/util/validation.ts';
import type { SagaRecord } from '../core/record.ts';
import type { Saga } from '../definition/saga.ts';
import {
  deleteDependentRows,
  eraseSagaValues,
  eraseWaitingSignals,
  filterUnusedKeys,
  findSagaIdsByKey,
  type LockedMember,
  lockFamilyMembers,
} from '../store/erasure.ts';
import type { FamilyKey } from '../store/lookups.ts';
import { createUnknownSagaError } from './errors.ts';
import { type BusinessKey, parseBusinessKey } from './key-sender.ts';
import type { Runtime } from './runtime.ts';
import { formatMessageKey } from './waiting-signal-sender.ts';

const MAX_IDS_IN_ERROR = 10;
const MAX_IDS_PER_LOAD = 100;

export type EraseRequest = ({ key: BusinessKey; id?: undefined } | { id: string; key?: undefined }) & {
  /** The operator's name. `by` and `reason` are recorded in the history of each saga. */
  by: string;
  reason: string;
  /** Returns the result, and changes nothing. */
  dryRun?: boolean | undefined;
  /** The `selectionHash` of a dry run. If the selected sagas have changed since, the call throws `stale_revision`. */
  selectionHash?: string | undefined;
};

export interface EraseResult {
  dryRun: boolean;
  /** The erased sagas, with their whole families. */
  sagaIds: string[];
  /** Identifies the set of `sagaIds`. */
  selectionHash: string;
  /** The participants that are sent a request to erase their rows of those sagas. */
  participants: string[];
  /** The dead letters, waiting signals and unhandled status changes that were deleted. */
  deletedMessageCount: number;
  /** The copies of messages that an erasure does not rewrite. */
  copies: {
    /** When the last copy leaves the orchestrator's outbox, in ISO 8601. A participant's outbox has its own retention. */
    outboxExpiresAt: string;
    /** The topics in which the broker keeps copies for that topic's retention. */
    topics: string[];
    /** The same facts as a sentence, for an answer to the person who asked for the erasure. */
    summary: string;
  };
}

const eraseRequestSchema = z
  .strictObject({
    key: z.custom<BusinessKey>().optional(),
    id: z.string().optional(),
    by: z.string().trim().min(1).max(200),
    reason: z.string().trim().min(1).max(2000),
    dryRun: z.boolean().optional(),
    selectionHash: z.string().optional(),
  })
  .refine(({ key, id }) => (key === undefined) !== (id === undefined), 'Expected either `key` or `id`');

/** What an erasure needs of a saga's record, so that it holds no more than one load of records in memory. */
interface ErasedSaga {
  id: string;
  runId: string;
  participants: string[];
  eventTopics: string[];
}

/** Erases every selected family in one transaction. A dry run makes the same changes, and rolls them back. */
export async function eraseSagas(
  runtime: Runtime,
  subscriptions: Subscriptions,
  request: EraseRequest,
): Promise<EraseResult> {
  await runtime.prepareReads();
  const {
    key,
    id,
    by,
    reason,
    dryRun = false,
  } = parseWithSchema(eraseRequestSchema, request, 'The argument of eraseSagas');
  const businessKey = key === undefined ? undefined : parseBusinessKey(key);
  const { service, outbox, replyInbox, engine, store } = runtime;
  const { db } = service;
  const requestedKeys = businessKey ? [businessKey] : [];

  const erase = async (client: pg.ClientBase): Promise<EraseResult> => {
    const selectedIds = businessKey ? await findSagaIdsByKey(db, businessKey, client) : [checkId(id, "A saga's id")];
    const memberIds = await lockFamilies(runtime, selectedIds, client);
    // The dead letters of a saga outlive its purge.
    const sagaIds = id !== undefined && memberIds.length === 0 ? [id] : memberIds;
    const sagas = await mapRecords(runtime, memberIds, client, (record) =>
      record.erasedAt ? [] : [toErasedSaga(runtime, record)],
    );
    const runIds = sagas.map(({ runId }) => runId).sort();
    const selectionHash = hash('sha256', runIds.join(), 'base64url');
    if (request.selectionHash !== undefined && request.selectionHash !== selectionHash) {
      const message = 'Nothing was erased, because the selected sagas have changed since the dry run.';
      throw new SagaboxError('stale_revision', message);
    }
    const { keys, statusChangeCount } = await deleteDependentRows(db, memberIds, client);
    const now = Math.round(service.clock.now());
    const keyValues = [...new Set([...requestedKeys, ...keys].map(({ value }) => value))];
    const auditEntry = { type: 'erased', by, reason } as const;
    for (const saga of sagas) await eraseSagaValues(db, saga.id, { auditEntry, keyValues, now }, client);

    // A key that other sagas still have, such as a tenant, also addresses signals that must stay.
    const ownKeys = [...requestedKeys, ...(await filterUnusedKeys(db, keys, client))];
    const messageKeys = [...sagaIds, ...ownKeys.map(formatMessageKey)];
    // Events are often keyed by the value itself. If it is also a saga's id, the messages with that key are that saga's.
    if (businessKey && !(await store.findSignalTarget(businessKey.value, undefined, client)))
      messageKeys.push(businessKey.value);
    const counts = [
      statusChangeCount,
      await eraseWaitingSignals(db, ownKeys, client),
      await replyInbox.eraseMessages(client, sagaIds),
      await outbox.eraseMessages(sagaIds, client),
      await subscriptions.inbox.eraseMessages(client, messageKeys, { pendingTopicPrefix: `sagabox.${service.name}.` }),
    ];
    const deletedMessageCount = counts.reduce((sum, count) => sum + count);
    if (id !== undefined && memberIds.length + deletedMessageCount === 0) throw createUnknownSagaError(id);
    await outbox.write(
      sagas.flatMap((saga) => createEraseMessages(saga, service.name, now)),
      client,
    );
    const participants = [...new Set(sagas.flatMap((saga) => saga.participants))].sort();
    return {
      dryRun,
      sagaIds: sagas.map((saga) => saga.id),
      selectionHash,
      participants,
      deletedMessageCount,
      copies: describeCopies(runtime, sagas, participants, now),
    };
  };

  const result = await db.transaction(async (client) => {
    await client.query(`set local lock_timeout = ${service.timeouts.sagaLockMs}; savepoint sagabox_erasure`);
    const erased = await erase(client);
    if (dryRun) await client.query('rollback to savepoint sagabox_erasure');
    return erased;
  }, Infinity);
  for (const sagaId of result.sagaIds) engine.evictSaga(sagaId);
  return result;
}

/** Returns the ids of all members of the families of `ids`. Throws `saga_live` if any has not finished. */
async function lockFamilies(runtime: Runtime, ids: readonly string[], client: pg.ClientBase): Promise<string[]> {
  // The `runId` of a descendant is that of its root, followed by its step numbers.
  const families = await mapRecords(runtime, ids, client, ({ id, runId, parent }): FamilyKey[] => [
    [parent?.rootId ?? id, runId.split('-')[0] as string],
  ]);
  const members: LockedMember[] = [];
  for (const family of [...new Map(families)].sort(([a], [b]) => (a < b ? -1 : 1))) {
    for (const member of await lockFamilyMembers(runtime.service.db, family, client)) members.push(member);
  }
  const unfinishedIds = members.filter(({ isUnfinished }) => isUnfinished).map(({ id }) => `"${id}"`);
  if (unfinishedIds.length === 0) return members.map(({ id }) => id);
  throw new SagaboxError(
    'saga_live',
    `Nothing was erased, because ${unfinishedIds.length} of the sagas ${unfinishedIds.length === 1 ? 'is live or has' : 'are live or have'} an open conflict: ${unfinishedIds.slice(0, MAX_IDS_IN_ERROR).join(', ')}. Wait for the end, or cancel or abandon first.`,
  );
}

async function mapRecords<Item>(
  { store }: Runtime,
  ids: readonly string[],
  client: pg.ClientBase,
  toItems: (record: SagaRecord) => Item[],
): Promise<Item[]> {
  const items: Item[] = [];
  for (let offset = 0; offset < ids.length;) {
    // `load` returns the first ids, up to its byte limit.
    const loaded = await store.load(ids.slice(offset, offset + MAX_IDS_PER_LOAD), client);
    for (const { stored } of loaded.values()) if (stored) items.push(...toItems(stored.record));
    offset += loaded.size;
  }
  return items;
}

function toErasedSaga({ catalog }: Runtime, { id, runId, saga, steps, retiredStepCount }: SagaRecord): ErasedSaga {
  const definitions = catalog.all.filter(({ name }) => name === saga);
  const participants = steps.flatMap(({ childVersion, participant }) =>
    childVersion === undefined ? [participant] : [],
  );
  // The record no longer names the participants of its retired steps.
  if (retiredStepCount) participants.push(...definitions.flatMap(listParticipants));
  return { id, runId, participants: [...new Set(participants)], eventTopics: definitions.map(({ topic }) => topic) };
}

function listParticipants({ steps }: Saga): string[] {
  return steps.flatMap(({ child, participant }) => (child ? listParticipants(child) : participant));
}

function createEraseMessages({ id, runId, participants }: ErasedSaga, source: string, now: number): Message[] {
  const time = formatTimestamp(now);
  return participants.map((participant) =>
    createEraseMessage({ participant, sagaId: id, stepIdPrefix: `${runId}-`, source, time }),
  );
}

function describeCopies(
  { service, outbox }: Runtime,
  sagas: readonly ErasedSaga[],
  participants: readonly string[],
  now: number,
): EraseResult['copies'] {
  const outboxExpiresAt = formatTimestamp(now + outbox.getMaxRetentionMs());
  const replyTopics = participants.length > 0 ? [getReplyTopic(service.name)] : [];
  const topics = [
    ...new Set([...participants.map(getCommandTopic), ...replyTopics, ...sagas.flatMap((saga) => saga.eventTopics)]),
  ].map((topic) => `${service.transport.topicPrefix ?? ''}${topic}`);
  const summary = `Copies of delivered messages expire from the orchestrator's outbox by ${outboxExpiresAt}, from each participant's outbox with its own \`outbox.retentionMs\`, and from Kafka or another broker with the retention of each topic (7 days by default in Kafka).`;
  return { outboxExpiresAt, topics, summary };
}
