import { hash } from 'node:crypto';
import type { Message } from '../../protocol/message.ts';
import { getDedupeKey, hasOffsetId, toIndexKey } from '../inbox/dedupe-key.ts';
import type { ClassifiedMessage } from './classify-message.ts';

const DIGEST_LENGTH = 22;

/** The keys by which an event is deduplicated. */
export interface EventIdentity {
  /** Derived from the topic, source and id. */
  identity: string;
  /** Derived from the key, type, version and data. */
  digest: string;
  /** Derived from `identity`, `digest` and the time. Two deliveries share it only if they carry the same record. */
  recordIdentity: string;
}

function sortProperties(_: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([leftKey], [rightKey]) => (leftKey < rightKey ? -1 : 1)));
}

/** A digest of an event's content. The whitespace and property order of a JSON payload do not affect it. */
export function computeDigest({ key, type, dataVersion, payload }: Message): string {
  let content: string;
  try {
    content = JSON.stringify(JSON.parse(payload.toString()), sortProperties);
  } catch {
    content = `#${hash('sha256', payload, 'base64url')}`;
  }
  return hash('sha256', JSON.stringify([key, type, dataVersion]) + content, 'base64url').slice(0, DIGEST_LENGTH);
}

/** Computes the identity on first use, because a skipped event does not need it. */
export function getEventIdentity(event: ClassifiedMessage): EventIdentity {
  if (event.eventIdentity) return event.eventIdentity;
  const identity = getDedupeKey(event.message);
  const digest = computeDigest(event.message);
  event.eventIdentity = { identity, digest, recordIdentity: toIndexKey(`${identity} ${digest} ${event.message.time}`) };
  return event.eventIdentity;
}

/** The identity of an event's row in the inbox. Events that share an id but differ in content have separate rows. */
export function getInboxIdentity(event: ClassifiedMessage): string {
  const { identity, digest, recordIdentity } = getEventIdentity(event);
  return hasOffsetId(event.message) ? recordIdentity : `${identity} ${digest}`;
}
