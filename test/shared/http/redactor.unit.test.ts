import { expect, test } from 'vitest';
import { Redactor } from '../../../shared/http/redactor.ts';

const CARD = '4111222233334444';

test('truncated, escaped and differently cased copies of a value are redacted, and similar text is not', () => {
  const redactor = new Redactor(['secret']).addSensitiveValues({
    Secret: { card: CARD, cvv: 123, phrase: 'a "b" & c' },
  });
  expect(redactor.redactText(`got ${CARD.slice(0, 10)}…, cvv=123, order 41234`)).toBe(
    'got [redacted]…, cvv=[redacted], order 41234',
  );
  expect(redactor.redactText('A \\"B\\" & C or a%20%22b%22%20%26%20c')).toBe('[redacted] or [redacted]');
  expect(redactor.redactValue({ copy: 123, n: 12, [CARD]: 1 })).toEqual({ copy: '[redacted]', n: 12, '[redacted]': 1 });
});

test('a substring of a value that is long or has many digits is redacted inside another token', () => {
  const redactor = new Redactor(['secret']).addSensitiveValues({ secret: [CARD, 'correcthorsebatterystaple'] });
  expect(redactor.redactText('card_41112222_x a-rrecthorsebattery-b')).toBe('card_[redacted]_x a-[redacted]-b');
});
