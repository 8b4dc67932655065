import { randomBytes, randomUUID } from 'node:crypto';
import type { RawKafkaClient, RawRecord } from '../../shared/messaging/transport/kafka/raw-client.ts';
import {
  getCommandTopic,
  getReplyTopic,
  REQUEST_TYPE,
  type Reply,
  type Request,
  replySchema,
} from '../../shared/protocol/requests-and-replies.ts';
import { formatError, hasCode } from '../../shared/util/errors.ts';
import { parseJson } from '../../shared/util/json.ts';
import { parseWithSchema } from '../../shared/util/validation.ts';

export const CLIENT_NAME = 'sagabox-conformance';
export const REPLY_TOPIC: string = getReplyTopic(CLIENT_NAME);
/** The protocol lets a participant drop a request without a reply, because the request is resent. */
const RESEND_INTERVAL_MS = 2000;

/** The participant did something that the protocol forbids. */
export class ProtocolViolationError extends Error {}

/** A final reply, with its raw record. */
export interface Exchange {
  reply: Reply;
  record: RawRecord;
  /** The headers of every copy that was sent. */
  sentHeaders: RawRecord['headers'][];
}

type ReplyListener = (record: RawRecord) => void;

/** Acts as the orchestrator: it resends a request until a final reply arrives. */
export class ProtocolClient {
  readonly #kafka: RawKafkaClient;
  readonly #topic: string;
  readonly #timeoutMs: number;
  readonly #pendingRequests = new Map<ReplyListener, Request>();
  /** By `ce_id`. Finished listeners are kept, so that a late duplicate reply is not matched to a later request. */
  readonly #listenersByMessageId = new Map<string, ReplyListener>();
  /** The keys of requests that were resent, and so may get more than one reply. */
  readonly #resentKeys = new Set<string>();

  constructor(kafka: RawKafkaClient, participant: string, timeoutMs: number) {
    this.#kafka = kafka;
    this.#topic = getCommandTopic(participant);
    this.#timeoutMs = timeoutMs;
  }

  open(): Promise<void> {
    return this.#kafka.readRecords(REPLY_TOPIC, (record) => {
      const listener = this.#listenersByMessageId.get(record.headers.ce_causationid ?? '');
      if (listener) return listener(record);
      // `ce_causationid` is optional, so a reply without it is matched by its body.
      const replyKey = parseReplyKey(record);
      for (const [onReply, request] of this.#pendingRequests) {
        const isLateDuplicate = this.#resentKeys.has(replyKey) && replyKey !== getRequestKey(request);
        if (!isLateDuplicate && record.value?.includes(request.stepId)) onReply(record);
      }
    });
  }

  /** `precedingRecords` are written to the request's partition, immediately before its first copy. */
  sendRequest(request: Request, precedingRecords: RawRecord[] = []): Promise<Exchange> {
    const { promise, resolve, reject } = Promise.withResolvers<Exchange>();
    const sentHeaders: Exchange['sentHeaders'] = [];
    let progressNote = '';
    let sendError: unknown;
    const onReply = (record: RawRecord): void => {
      try {
        const reply = parseWithSchema(replySchema, parseJson(record.value ?? Buffer.alloc(0)), 'The reply') as Reply;
        if (reply.outcome === 'retrying') progressNote = `; the latest reply was retrying: ${reply.message}`;
        else if (reply.outcome === 'deferred') progressNote = '; the latest reply was deferred';
        else resolve({ reply, record, sentHeaders });
      } catch (error) {
        reject(new ProtocolViolationError(formatError(error)));
      }
    };
    const sendCopy = async (): Promise<void> => {
      const record = createRequestRecord(request);
      if (sentHeaders.push(record.headers) > 1) this.#resentKeys.add(getRequestKey(request));
      this.#listenersByMessageId.set(record.headers.ce_id as string, onReply);
      try {
        await this.#kafka.writeRecords(this.#topic, request.sagaId, [...precedingRecords, record]);
        precedingRecords = [];
        sendError = undefined;
      } catch (error) {
        sendError = error;
        if (!hasCode(error, 'kafka_unavailable')) reject(error);
      }
    };
    const resendTimer = setInterval(sendCopy, RESEND_INTERVAL_MS);
    const timeoutTimer = setTimeout(() => {
      const message = `No final reply to ${request.kind} on "${this.#kafka.topicPrefix}${this.#topic}" in ${this.#timeoutMs} ms`;
      reject(sendError ?? new ProtocolViolationError(message + progressNote));
    }, this.#timeoutMs);
    this.#pendingRequests.set(onReply, request);
    void sendCopy();
    return promise.finally(() => {
      this.#pendingRequests.delete(onReply);
      clearInterval(resendTimer);
      clearTimeout(timeoutTimer);
    });
  }
}

const getRequestKey = ({ stepId, kind, round }: Request | Reply): string => `${stepId} ${kind} ${round}`;

function parseReplyKey({ value }: RawRecord): string {
  try {
    return getRequestKey(parseJson(value ?? Buffer.alloc(0)) as Reply);
  } catch {
    return '';
  }
}

export function createRequestRecord(request: Request): RawRecord {
  return {
    key: request.sagaId,
    // Every request has an unknown field and an unknown header, which the participant must ignore.
    value: Buffer.from(JSON.stringify({ ...request, addedLater: true })),
    headers: {
      ce_id: randomUUID(),
      ce_type: REQUEST_TYPE,
      ce_source: CLIENT_NAME,
      ce_time: new Date().toISOString(),
      ce_specversion: '1.0',
      'content-type': 'application/json',
      ce_correlationid: `root-of-${request.stepId}`,
      ce_addedlater: 'true',
      traceparent: `00-${randomBytes(16).toString('hex')}-${randomBytes(8).toString('hex')}-01`,
    },
  };
}
