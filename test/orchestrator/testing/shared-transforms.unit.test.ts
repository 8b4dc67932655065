import { scenario } from 'sagabox/testing';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { toHandlerOutcome } from '../../../participants/runtime/handler-values.ts';
import { Cents, definePayment, defineSequence } from '../runtime/contract-harness.ts';

const toCents = (euros) => Math.round(euros * 100);
const Price = z.object({ amount: Cents });
const startSaga = (sagaSchema, commandSchema, input, mapInput = (value) => value) =>
  scenario(
    defineSequence([definePayment({ input: commandSchema })], {
      input: sagaSchema,
      mappers: [(context) => mapInput(context.input)],
    }),
  ).start(input).saga;
const createRefusal = (path) => ({ code: 'invalid_input', details: { issues: [{ path }] } });

describe('a shared transform that is unsafe to repeat', () => {
  const Prices = z.array(z.number()).transform((prices) => prices.map(toCents).filter((cents) => cents > 0));
  test.each([
    ['a default', z.object({ x: z.number().default(4.99).transform(toCents) }), {}, 'x'],
    ['a valibot default', v.object({ x: v.optional(v.pipe(v.number(), v.transform(toCents)), 12.5) }), {}, 'x'],
    ['a default object', z.object({ x: Price.prefault({ amount: 5 }) }), {}, 'x.amount'],
    ['a filtered array', z.object({ x: Prices }), { x: [0, 12.5] }, 'x[0]'],
    ['a coerced string', z.object({ x: z.coerce.number().transform(toCents) }), { x: '12.50' }, 'x'],
    ['a bounded number', z.object({ x: z.number().max(500).transform(toCents) }), { x: 1 }, 'x'],
    ['zero', Price, { amount: 0 }, 'amount'],
    ['a prefix', z.object({ x: z.string().transform((id) => `ord_${id}`) }), { x: '1' }, 'x'],
    ['a negation', z.object({ x: z.boolean().transform((flag) => !flag) }), { x: true }, 'x'],
  ])('is refused for %s', (_, schema, input, path) => {
    expect(startSaga(schema, schema, input).context.error).toMatchObject(createRefusal(path));
  });

  test.each([0, 1, 12.5, 100])('is refused whatever the amounts are: %d', (amount) => {
    const lines = [{ amount }, { amount: 100 }];
    const { context } = startSaga(z.array(Price), Price, lines, (parsedLines) => parsedLines[0]);
    expect(context.error).toMatchObject(createRefusal('amount'));
    const command = definePayment({ input: Price, output: z.object({ total: Cents }) });
    expect(() => toHandlerOutcome(command, { total: amount * 100 + 30 }, { amount })).toThrow(
      /transformed twice: total/,
    );
  });
});

test.each([
  ['trim', z.object({ x: z.string().trim().toLowerCase() }), { x: ' A ' }],
  ['coercion', z.object({ x: z.coerce.number().int() }), { x: '2' }],
  ['rounding', z.object({ x: z.number().transform(Math.round) }), { x: 0.4 }],
  ['a clamp', z.object({ x: z.number().transform((count) => Math.min(count, 5)) }), { x: 9 }],
  ['sorting', z.object({ x: z.array(z.string()).transform((tags) => tags.toSorted()) }), { x: ['b', 'a'] }],
  ['a computed field', z.object({ x: z.number() }).transform(({ x }) => ({ x, cents: x * 100 })), { x: 2 }],
  ['a default', z.object({ x: z.number().default(3), y: z.string().optional() }), {}],
])('a schema with %s can be shared', (_, schema, input) => {
  expect(startSaga(schema, schema, input).steps[0].status).toBe('running');
});

test.each([
  ['renamed', z.object({ at: z.number().default(Date.now) }).transform(({ at }) => ({ createdAt: at }))],
  [
    'formatted',
    z.object({
      at: z
        .number()
        .default(Date.now)
        .transform((time) => new Date(time).toISOString().slice(0, 19)),
    }),
  ],
  ['renamed in valibot', v.pipe(v.object({ at: v.optional(v.number(), Date.now) }), v.transform(Object.values))],
])('a Date.now default that is %s is stored', (_, schema) => {
  for (let index = 0; index < 50; index++) {
    expect(startSaga(z.any(), schema, {}).steps[0]).toMatchObject({
      status: 'running',
      input: { at: expect.any(Number) },
    });
  }
});
