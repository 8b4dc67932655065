// A pack is an outbox row that holds one or more requests and replies. Its header columns are null, and its `payload`
// has one line for each message, with the `FIELDS` separated by tabs. Postgres compresses a pack as a whole, and the
// row and its index entries are paid for once.
//
// The relay reads lines with `decodePackLine`. Everything else, Debezium included, needs them as columns, and uses the
// slower `buildUnpackSql`. That SQL is part of a migration, so the format cannot change. A message that it cannot
// represent exactly gets an ordinary row.
import { isUtf8 } from 'node:buffer';
import pg from 'pg';
import { encodeMetadata, type Message } from '../../protocol/message.ts';
import { getCommandTopic, getReplyTopic, REPLY_TYPE, REQUEST_TYPE } from '../../protocol/requests-and-replies.ts';
import type { MessageRow } from './message-sql.ts';

const FIELDS = [
  'key',
  'kind',
  'recipient',
  'source',
  'time',
  'correlation',
  'traceparent',
  'tracestate',
  'metadata',
  'id',
  'causation',
  'body',
] as const;
type Field = (typeof FIELDS)[number];

/** Text that most bodies have. The character with code `FIRST_ABBREVIATION_CODE + index` replaces it. */
const ABBREVIATIONS: readonly (
  | readonly [text: string]
  | readonly [prefix: string, 'key' | 'source', suffix: string]
)[] = [
  ['{"kind":"run"'],
  [',"sagaId":"', 'key', '","stepId":"'],
  ['","round":0,"outcome":"succeeded","output":'],
  [',"validated":true'],
  [',"command":"'],
  ['","issuedAt":'],
  [',"round":0,"input":'],
  [',"replyTo":"sagabox.', 'source', '.replies"}'],
];
/** The indexes of `ABBREVIATIONS`, in the order in which requests and replies contain them. */
const ABBREVIATION_ORDER = [0, 1, 2, 4, 5, 6, 3, 7];
const FIRST_ABBREVIATION_CODE = 16;
type Abbreviation = (typeof ABBREVIATIONS)[number];

/** A larger payload would gain little, and would be copied several times. */
const MAX_PACKED_PAYLOAD_BYTES = 4096;
const TOPIC_PATTERN = /^sagabox\.(.+)\.(?:commands|replies)$/;
const UUID_PATTERN = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
/** The separators and abbreviations are control characters, which `JSON.stringify` escapes. */
const CONTROL_CHARACTER_PATTERN = /[^ -\uffff]/;
const ABBREVIATION_PATTERN = new RegExp(CONTROL_CHARACTER_PATTERN, 'g');

/** Returns the line for `message`, or undefined if it needs an ordinary row. */
export function encodePackLine(message: Message): string | undefined {
  const { id, topic, key, type, source, time, correlationId, causationId, traceparent, tracestate, payload } = message;
  if (type !== REQUEST_TYPE && type !== REPLY_TYPE) return undefined;
  const recipient = TOPIC_PATTERN.exec(topic)?.[1] ?? '';
  const isRepresentable =
    topic === (type === REQUEST_TYPE ? getCommandTopic : getReplyTopic)(recipient) &&
    message.contentType === 'application/json' &&
    message.dataVersion === 1 &&
    !message.latestOnly &&
    UUID_PATTERN.test(id) &&
    (causationId === undefined || UUID_PATTERN.test(causationId)) &&
    traceparent !== '' &&
    tracestate !== '' &&
    payload.length <= MAX_PACKED_PAYLOAD_BYTES &&
    isUtf8(payload);
  if (!isRepresentable || !correlationId) return undefined;
  const body = payload.toString();
  const headers = [
    key,
    type === REQUEST_TYPE ? 'q' : 'r',
    recipient,
    source,
    time,
    correlationId === key ? '' : correlationId,
    traceparent ?? '',
    tracestate ?? '',
    encodeMetadata(message.metadata) ?? '',
    encodeUuid(id),
    causationId === undefined ? '' : encodeUuid(causationId),
  ];
  if (CONTROL_CHARACTER_PATTERN.test(body) || CONTROL_CHARACTER_PATTERN.test(headers.join(''))) return undefined;
  return `${headers.join('\t')}\t${abbreviateBody(body, message)}`;
}

const uuidBytes = Buffer.alloc(16);

/** Base64 without its padding: 22 characters instead of 36. */
function encodeUuid(uuid: string): string {
  uuidBytes.write(uuid.replaceAll('-', ''), 'hex');
  return uuidBytes.toString('base64').slice(0, 22);
}

function decodeUuid(text: string): string {
  uuidBytes.write(text, 'base64');
  const hex = uuidBytes.toString('hex');
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
}

function getExpansion(abbreviation: Abbreviation, headers: Pick<Message, 'key' | 'source'>): string {
  return abbreviation.length === 1 ? abbreviation[0] : abbreviation[0] + headers[abbreviation[1]] + abbreviation[2];
}

/** Replaces the first occurrence of each abbreviation that follows the previous one, so the body is copied only once. */
function abbreviateBody(body: string, message: Message): string {
  let abbreviated = '';
  let offset = 0;
  for (const index of ABBREVIATION_ORDER) {
    const expansion = getExpansion(ABBREVIATIONS[index] as Abbreviation, message);
    const start = body.indexOf(expansion, offset);
    if (start < 0) continue;
    abbreviated += body.slice(offset, start) + String.fromCharCode(FIRST_ABBREVIATION_CODE + index);
    offset = start + expansion.length;
  }
  return abbreviated + body.slice(offset);
}

export function decodePackLine(line: string): MessageRow {
  const values = line.split('\t');
  const getField = (field: Field): string => values[FIELDS.indexOf(field)] as string;
  const headers = { key: getField('key'), source: getField('source') };
  const isRequest = getField('kind') === 'q';
  const causation = getField('causation');
  const body = getField('body').replace(ABBREVIATION_PATTERN, (character) =>
    getExpansion(ABBREVIATIONS[character.charCodeAt(0) - FIRST_ABBREVIATION_CODE] as Abbreviation, headers),
  );
  return {
    id: decodeUuid(getField('id')),
    topic: (isRequest ? getCommandTopic : getReplyTopic)(getField('recipient')),
    key: headers.key,
    type: isRequest ? REQUEST_TYPE : REPLY_TYPE,
    source: headers.source,
    time: getField('time'),
    content_type: 'application/json',
    data_version: 1,
    correlation_id: getField('correlation') || headers.key,
    causation_id: causation ? decodeUuid(causation) : null,
    traceparent: getField('traceparent') || null,
    tracestate: getField('tracestate') || null,
    metadata: getField('metadata') || null,
    payload: Buffer.from(body),
  };
}

/** SQL for the lines of the pack `payloadSql`, as an array. */
export const buildPackLinesSql = (payloadSql: string): string =>
  `string_to_array(convert_from(${payloadSql}, 'UTF8'), chr(10))`;

/** SQL for an aggregate that joins lines to the payload of a pack. */
export const buildJoinLinesSql = (lineSql: string): string => `convert_to(string_agg(${lineSql}, chr(10)), 'UTF8')`;

export const buildLineKeySql = (lineSql: string): string => `split_part(${lineSql}, chr(9), 1)`;

/** A query for the messages of the pack `payloadSql`, with the message columns of the outbox in their order. */
export function buildUnpackSql(payloadSql: string): string {
  const fieldSql = (field: Field): string => `fields[${FIELDS.indexOf(field) + 1}]`;
  const optionalSql = (field: Field): string => `nullif(${fieldSql(field)}, '')`;
  const uuidSql = (field: Field): string =>
    `encode(decode(${optionalSql(field)} || '==', 'base64'), 'hex')::uuid::text`;
  const isRequestSql = `${fieldSql('kind')} = 'q'`;
  const bodySql = ABBREVIATIONS.reduce((textSql, [prefix, field, suffix = ''], index) => {
    const variableSql = field ? ` || ${fieldSql(field)} || ${pg.escapeLiteral(suffix)}` : '';
    return `replace(${textSql}, chr(${FIRST_ABBREVIATION_CODE + index}), ${pg.escapeLiteral(prefix)}${variableSql})`;
  }, fieldSql('body'));
  return `select ${uuidSql('id')},
    'sagabox.' || ${fieldSql('recipient')} || case when ${isRequestSql} then '.commands' else '.replies' end,
    ${fieldSql('key')}, case when ${isRequestSql} then 'sagabox.request' else 'sagabox.reply' end,
    ${fieldSql('source')}, ${fieldSql('time')}, 'application/json', 1,
    coalesce(${optionalSql('correlation')}, ${fieldSql('key')}), ${uuidSql('causation')},
    ${optionalSql('traceparent')}, ${optionalSql('tracestate')}, ${optionalSql('metadata')},
    convert_to(${bodySql}, 'UTF8')
  from (select string_to_array(unnest(${buildPackLinesSql(payloadSql)}), chr(9)) as fields) lines`;
}
