import { z } from 'zod';
import { formatError, SagaboxError } from '../util/errors.ts';
import { checkId, checkTopic } from '../util/identifiers.ts';
import { type Json, parseJson } from '../util/json.ts';
import { parseWithSchema } from '../util/validation.ts';
import type { Message } from './message.ts';
import { isMetadata, type Metadata } from './metadata.ts';

export const REQUEST_TYPE = 'sagabox.request';
export const REPLY_TYPE = 'sagabox.reply';

export const getCommandTopic = (participant: string): string => `sagabox.${participant}.commands`;
export const getReplyTopic = (orchestrator: string): string => `sagabox.${orchestrator}.replies`;

/**
 * - `run`: execute the step, once.
 * - `undo`: fence the step, and compensate it if it may have taken effect.
 * - `fence`: prevent the step from starting from now on, and report whether it ran.
 * - `close`: an operator has undone the step manually. Fence it and discard its undo, without compensating.
 */
export type RequestKind = 'run' | 'undo' | 'fence' | 'close';

/** From orchestrator to participant. Every request about a step carries the same `stepId` and `issuedAt`. */
export interface Request {
  kind: RequestKind;
  command: string;
  sagaId: string;
  stepId: string;
  /** Milliseconds since 1970 on the orchestrator's database clock. It is compared with the purge horizon. */
  issuedAt: number;
  /** On `undo`: when it was first sent. If before the purge horizon, an earlier copy may have been done and purged. */
  undoIssuedAt?: number | undefined;
  /** Incremented when an operator retries. A step that failed in a lower round gets a new set of attempts. */
  round: number;
  replyTo: string;
  /** On `run`: when the step times out, on the clock of `issuedAt`. A step that cannot finish by then may be shed. */
  deadline?: number | undefined;
  /** On `run` and `undo`: the saga's metadata, unless it is empty. */
  metadata?: Metadata | undefined;
  /** On `run` and `undo`: the version of the command that `input` has. Omitted for version 1. */
  commandVersion?: number | undefined;
  /** On `run` and `undo`, in its schema's input form. */
  input?: Json | undefined;
  /** `input` passed the sender's schema. A participant whose schema refuses `input` has another contract version. */
  validated?: boolean | undefined;
  /** On `undo`: the orchestrator knows, from a reply or an operator's resolution, that the step took effect. */
  succeeded?: boolean | undefined;
  /** On `undo`, with `succeeded`. */
  output?: Json | undefined;
  /** On `undo`: the version of the command that `output` has. Omitted for version 1. */
  outputVersion?: number | undefined;
}

/** What reaches a machine's `onError` as `event.error`. */
export interface Failure {
  code: string;
  details?: Json | undefined;
}

/** A failure whose details hold the message of `cause`, and the path of each field that was refused. */
export function toFailure(code: string, cause: unknown): Failure {
  const issues = cause instanceof SagaboxError ? cause.issues.map(({ path, message }) => ({ path, message })) : [];
  return { code, details: { message: formatError(cause), issues } };
}

/** The `cause` of a `retrying` reply, and of a diagnosis, when two replicas have different versions of a contract. */
export const CONTRACT_MISMATCH = 'contract_mismatch';

/**
 * The causes of a `retrying` reply that reports a wait, and no failed attempt:
 * - `backlog`: the request is queued behind other work.
 * - `rate_limited`: it waits for the handler's `rateLimit`, or the handler threw `RetryLater`.
 */
export const WAIT_CAUSES = ['backlog', 'rate_limited'] as const;
export type WaitCause = (typeof WAIT_CAUSES)[number];

export function isWaitCause(cause: string | undefined): cause is WaitCause {
  return WAIT_CAUSES.some((waitCause) => waitCause === cause);
}

/**
 * The failure of a step that was shed: refused before any effect, because it could not finish before its deadline.
 * The code is that of the timeout that would otherwise follow, so that one `onError` branch handles both.
 */
export function createShedFailure(cause: WaitCause, message: string): Failure {
  return { code: 'timeout', details: { shed: true, cause, message } };
}

/** `validated` means that the sender's contract declares the output or rejection, and that the value passed its schema. */
export type Outcome =
  /** To `run` or `fence`: the step took effect. */
  | {
      outcome: 'succeeded';
      output?: Json | undefined;
      outputVersion?: number | undefined;
      validated?: boolean | undefined;
    }
  /** To `run`: final for this round; `unsure` if an attempt may have had an external effect. To `undo`: no attempts remain. */
  | { outcome: 'failed'; error: Failure; unsure?: boolean | undefined; validated?: boolean | undefined }
  /** To `run` or `undo`: not a final result, but the latest error, for support staff. */
  | { outcome: 'retrying'; attempt: number; message: string; cause?: string | undefined }
  /** To `run` or `undo`: not a final result. That will be sent when the external system's answer arrives. */
  | { outcome: 'deferred' }
  /**
   * To `undo` or `close`: the step had, or may have had, an effect, which is now undone.
   * `closed`, to `undo`: a `close` arrived first, so nothing was compensated.
   */
  | { outcome: 'undone'; closed?: boolean | undefined }
  /** To any request: the step is fenced and never took effect. */
  | { outcome: 'not_run' }
  /** To `fence`: fenced, but an attempt may have had an external effect. */
  | { outcome: 'unknown' }
  /** To any request: the step was issued before the purge horizon and has no row, so nothing was done. */
  | { outcome: 'forgotten' };

/** From participant to orchestrator. `kind` and `round` are those of the request that it replies to. */
export type Reply = Pick<Request, 'kind' | 'sagaId' | 'stepId' | 'round'> & Outcome;

const optionalJson = z.custom<Json>().optional();
const optionalVersion = z.int32().min(1).optional();
const commonFields = {
  kind: z.enum(['run', 'undo', 'fence', 'close']),
  sagaId: z.string(),
  stepId: z.string(),
  round: z.int32().min(0),
};

export const requestSchema: z.ZodType<Request> = z.object({
  ...commonFields,
  command: z.string().min(1).max(48),
  issuedAt: z.int().min(0).max(253_402_300_799_999),
  undoIssuedAt: z.int().min(0).optional(),
  replyTo: z.string(),
  deadline: z.int().min(0).optional(),
  metadata: z.custom<Metadata>(isMetadata, 'Expected an object').optional(),
  commandVersion: optionalVersion,
  input: optionalJson,
  validated: z.boolean().optional(),
  succeeded: z.boolean().optional(),
  output: optionalJson,
  outputVersion: optionalVersion,
});

export const replySchema: z.ZodType<Reply> = z.discriminatedUnion('outcome', [
  z.object({
    ...commonFields,
    outcome: z.literal('succeeded'),
    output: optionalJson,
    outputVersion: optionalVersion,
    validated: z.boolean().optional(),
  }),
  z.object({
    ...commonFields,
    outcome: z.literal('failed'),
    error: z.object({ code: z.string().min(1).max(200), details: optionalJson }),
    unsure: z.boolean().optional(),
    validated: z.boolean().optional(),
  }),
  z.object({
    ...commonFields,
    outcome: z.literal('retrying'),
    attempt: z.int32().min(0),
    message: z.string(),
    cause: z.string().optional(),
  }),
  z.object({ ...commonFields, outcome: z.literal('undone'), closed: z.boolean().optional() }),
  z.object({ ...commonFields, outcome: z.enum(['deferred', 'not_run', 'unknown', 'forgotten']) }),
]);

const compiledRequestSchema = z.compile(requestSchema);
const compiledReplySchema = z.compile(replySchema);

/** Throws a `SagaboxError` whose message can be stored as the reason of a dead letter. */
export function decodeRequest(message: Message): Request {
  const request = decodeBody(message, REQUEST_TYPE, compiledRequestSchema);
  checkId(request.command, 'command');
  checkTopic(request.replyTo, 'replyTo');
  return request;
}

/** Throws a `SagaboxError` whose message can be stored as the reason of a dead letter. */
export function decodeReply(message: Message): Reply {
  return decodeBody(message, REPLY_TYPE, compiledReplySchema);
}

function decodeBody<T extends Request | Reply>(message: Message, type: string, schema: z.ZodType<T>): T {
  if (message.type !== type) throw new SagaboxError('undecodable', `The message's ce_type is not ${type}.`);
  const body = parseWithSchema(
    schema as z.ZodType<T, unknown>,
    parseJson(message.payload),
    `The ${type}`,
    'undecodable',
  ) as T;
  checkId(body.sagaId, 'sagaId');
  checkId(body.stepId, 'stepId');
  return body;
}
