import { randomUUID, timingSafeEqual } from 'node:crypto';

/** Returns 122 random bits as 32 hexadecimal digits. */
export function generateSecret(): string {
  return randomUUID().replaceAll('-', '');
}

/** The token needs no escaping in a URL. */
export function encodeCompletionToken(stepId: string, secret: string, keySerial?: number): string {
  return `${secret}${Buffer.from(stepId).toString('base64url')}${keySerial ? `.${keySerial}` : ''}`;
}

export interface ParsedToken {
  stepId: string;
  secret: string;
  keySerial: number;
}

export function parseCompletionToken(token: unknown): ParsedToken | undefined {
  const [, secret, encodedStepId, serial = 0] =
    /^\s*([0-9a-f]{32})([\w-]{2,1000})(?:\.(\d{1,9}))?\s*$/.exec(typeof token === 'string' ? token : '') ?? [];
  const stepId = Buffer.from(encodedStepId ?? '', 'base64url').toString();
  return secret && !stepId.includes('\0') ? { stepId, secret, keySerial: Number(serial) } : undefined;
}

export function isSameSecret(expected: string, actual: string): boolean {
  return expected.length === actual.length && timingSafeEqual(Buffer.from(expected), Buffer.from(actual));
}
