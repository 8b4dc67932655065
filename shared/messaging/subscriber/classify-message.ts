import type { Message } from '../../protocol/message.ts';
import { describeError } from '../../telemetry/failures.ts';
import { parseJson } from '../../util/json.ts';
import type { Job } from '../inbox/job.ts';
import { RAW_BATCH_CONTENT_TYPE } from '../transport/transport.ts';
import type { EventOptions } from './event-decoding.ts';
import type { EventIdentity } from './event-identity.ts';
import { unwrapStructuredEvent } from './structured-event.ts';

const STRUCTURED_CONTENT_TYPE = /^\s*application\/cloudevents/i;
const STRUCTURED_JSON_CONTENT_TYPE = /^\s*application\/cloudevents\+json\s*(;|$)/i;

export interface ClassifiedMessage {
  /** The event in CloudEvents binary mode: a structured event has been unwrapped. */
  message: Message;
  /** Why no handler can be selected for the message, which must then become a dead letter. */
  decodeError?: string;
  /** The cache of `getEventIdentity`. */
  eventIdentity?: EventIdentity;
}

export type EventJob = Job<ClassifiedMessage>;

/**
 * Determines the event that `message` contains. A message may be skipped only if its type is known to have no handler.
 * `fallback` is the options object of the topic's handler without a `type`, if there is one. Never throws.
 */
export function classifyMessage(message: Message, fallback: EventOptions | undefined): ClassifiedMessage {
  const { contentType, type, payload } = message;
  if (contentType === RAW_BATCH_CONTENT_TYPE) {
    return { message, decodeError: 'The Kafka record batch is malformed or too large, so its records cannot be read.' };
  }
  try {
    if (STRUCTURED_JSON_CONTENT_TYPE.test(contentType)) return { message: unwrapStructuredEvent(message) };
    if (STRUCTURED_CONTENT_TYPE.test(contentType) && !fallback?.decode) {
      return { message, decodeError: `Content type "${contentType}" needs a handler with \`decode\` and no \`type\`.` };
    }
    if (fallback) return { message };
    if (type.includes('\ufffd')) return { message, decodeError: 'The type of the event is not UTF-8.' };
    if (type !== '' || payload.length === 0) return { message };
    // Some producers write a structured event without its content-type header.
    const isEnvelope = Object.hasOwn(Object(parseJson(payload)), 'specversion');
    return { message: isEnvelope ? unwrapStructuredEvent(message) : message };
  } catch (error) {
    return { message, decodeError: `The type of the event cannot be determined: ${describeError(error)}` };
  }
}
