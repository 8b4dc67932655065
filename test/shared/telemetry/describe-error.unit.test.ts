import { expect, test } from 'vitest';
import { describeError } from '../../../shared/telemetry/failures.ts';

test('a cyclic cause ends the description, and a cause that is data is omitted', () => {
  const cyclic = new Error('outer');
  cyclic.cause = new SyntaxError('inner', { cause: cyclic });
  expect(describeError(cyclic)).toBe('outer; caused by SyntaxError: inner');
  expect(describeError(new Error('declined', { cause: { card: '4242' } }))).toBe('declined');
});

test('a thrown plain object is described by its name, message and code only', () => {
  const thrown = { name: 'GatewayError', message: 'gateway down', code: 503, body: 'secret' };
  expect(describeError(thrown)).toBe('GatewayError: gateway down (503)');
  for (const payload of [{ name: 'secret' }, ['secret']]) expect(describeError(payload)).toMatch(/no `message`/);
});
