import { expect, test } from 'vitest';
import { getEntryPayloads } from '../../../orchestrator/support/payloads.ts';
import { Redactor } from '../../../shared/http/redactor.ts';

test('a sensitive value is collected from a history entry of any type', () => {
  const token = 'tok-8841-2290-7731';
  const payloads = getEntryPayloads({ type: 'added_later', anyField: { token } });
  expect(new Redactor(['token']).addSensitiveValues(payloads).redactText(token)).toBe('[redacted]');
});
