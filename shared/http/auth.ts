import { createHash, timingSafeEqual } from 'node:crypto';
import type { Request } from 'express';
import { z } from 'zod';
import { SagaboxError } from '../util/errors.ts';
import { parseWithSchema } from '../util/validation.ts';
import { type Caller, callerSchema, type Role } from './schemas.ts';

type AuthenticateResult = Caller | null | undefined | false;

/** If neither option is set, every request that needs a role gets 401. */
export interface AuthOptions {
  /** Sent as `Authorization: Bearer <token>`. A viewer reads; an operator also acts, under `name`. */
  tokens?: readonly { name: string; role: Role; token: string }[] | undefined;
  /** A custom authentication hook, called when no token matches. Return the caller, or a falsy value to reject. */
  authenticate?: ((request: Request) => AuthenticateResult | Promise<AuthenticateResult>) | undefined;
}

export const authOptionsSchema = z.strictObject({
  tokens: z
    .array(
      callerSchema.extend({
        token: z
          .string()
          .trim()
          .regex(/^[ -~]+$/, 'Expected a non-empty string of printable ASCII'),
      }),
    )
    .refine(
      (tokens) => new Set(tokens.map(({ token }) => token)).size === tokens.length,
      'Expected a different token for each caller',
    )
    .optional(),
  authenticate: z.custom((value) => typeof value === 'function', 'Expected a function').optional(),
});

const hashToken = (token: string): Buffer => createHash('sha256').update(token.trim()).digest();

export class Authenticator {
  readonly #tokens: { caller: Caller; hash: Buffer }[];
  readonly #authenticateHook: AuthOptions['authenticate'];

  constructor({ tokens = [], authenticate }: AuthOptions) {
    this.#tokens = tokens.map(({ name, role, token }) => ({ caller: { name, role }, hash: hashToken(token) }));
    this.#authenticateHook = authenticate;
  }

  async authenticate(request: Request): Promise<Caller | undefined> {
    const requestHash = hashToken(/^bearer\s(.*)$/is.exec(request.get('authorization') ?? '')?.[1] ?? '');
    // `filter` compares every hash, so that the response time reveals nothing about any token.
    const [match] = this.#tokens.filter((token) => timingSafeEqual(token.hash, requestHash));
    if (match) return match.caller;
    const hookResult = await this.#authenticateHook?.(request);
    if (!hookResult) return undefined;
    // The hook may rely on a cookie, which a browser also sends with a cross-site form (CSRF).
    if (request.method === 'POST' && isCrossOrigin(request)) {
      throw new SagaboxError('forbidden', 'Cross-origin POST requests are rejected unless they carry a bearer token.');
    }
    return parseWithSchema(callerSchema, hookResult, 'The result of `authenticate`', 'bad_hook');
  }

  async authorize(request: Request, role: Role): Promise<Caller> {
    const caller = await this.authenticate(request);
    if (!caller) {
      const isUnconfigured = this.#tokens.length === 0 && !this.#authenticateHook;
      throw new SagaboxError(
        'unauthenticated',
        isUnconfigured
          ? 'This API rejects all requests, because neither `tokens` nor `authenticate` is configured.'
          : 'Send a valid token as "Authorization: Bearer <token>".',
      );
    }
    if (role === 'operator' && caller.role !== 'operator') {
      throw new SagaboxError('forbidden', `This route requires the operator role, and "${caller.name}" is a viewer.`);
    }
    return caller;
  }
}

function isCrossOrigin(request: Request): boolean {
  const site = request.get('sec-fetch-site');
  if (site) return site !== 'same-origin' && site !== 'none';
  const origin = request.get('origin');
  return origin !== undefined && (!URL.canParse(origin) || new URL(origin).host !== request.host);
}
