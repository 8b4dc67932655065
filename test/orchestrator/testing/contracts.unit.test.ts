import { randomUUID } from 'node:crypto';
import { defineSaga, failedWith, step } from 'sagabox';
import { checkSaga, scenario } from 'sagabox/testing';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { setup } from 'xstate';
import * as yup from 'yup';
import { z } from 'zod';
import { Cents, definePayment, defineSequence } from '../runtime/contract-harness.ts';

const sendInput = (schema, input) =>
  scenario(defineSequence([definePayment({ input: schema })], { mappers: [() => input] })).start({}).saga;
const createRefusal = (path) => ({ code: 'invalid_input', details: { issues: [{ path }] } });

describe("a step's stored input", () => {
  const Item = z.object({ id: z.string() });
  const item = { id: 'a', secret: 'x' };
  const Renamed = z.object({ euros: z.number() }).transform(({ euros }) => ({ cents: euros * 100 }));
  const circular = { id: 'a', parent: {} };
  circular.parent.child = circular;

  test.each([
    ['nested and in arrays', z.object({ a: z.array(Item) }), { a: [item], b: 1 }, { a: [{ id: 'a' }] }],
    ['in a record', z.record(z.string(), Item), { k: item }, { k: { id: 'a' } }],
    [
      'in a union',
      z.array(z.union([z.object({ kind: z.literal(1), x: z.number() }), z.object({ kind: z.literal(2) })])),
      [1, 2].map((kind) => ({ kind, x: 1 })),
      [{ kind: 1, x: 1 }, { kind: 2 }],
    ],
    ['beside a transform', z.object({ n: Cents }), { n: 1.5, secret: 'x' }, { n: 1.5 }],
    ['beside a renamed field', z.array(Renamed), [{ euros: 2, secret: 'x' }], [{ euros: 2 }]],
    [
      'below a renamed field',
      z.object({ user: Item }).transform(({ user }) => ({ owner: user })),
      { user: item },
      { user: { id: 'a' } },
    ],
    ['of an object that becomes a string', Item.transform(({ id }) => id), item, { id: 'a' }],
    ['that is not JSON', Item, { id: 'a', at: new Date(), count: 1n }, { id: 'a' }],
    ['that is circular', Item, circular, { id: 'a' }],
    ['in valibot', v.object({ a: v.array(v.object({ id: v.string() })) }), { a: [item] }, { a: [{ id: 'a' }] }],
  ])('lacks a stripped field %s', (_, schema, input, expected) => {
    expect(sendInput(schema, input).steps[0].input).toEqual(expected);
  });

  test('keeps the fields of a loose object, and gains no computed field', () => {
    const schema = z.looseObject({}).transform((input) => ({ ...input, total: 1 }));
    expect(sendInput(schema, item).steps[0].input).toEqual(item);
  });

  test('of 3,000 transformed items loses a stripped field', () => {
    const rows = Array.from({ length: 3000 }, (_, euros) => ({ euros, secret: 'x' }));
    expect(sendInput(z.array(Renamed), rows).steps[0].input).toEqual(rows.map(({ euros }) => ({ euros })));
  });

  test.each([
    ['a UUID', z.object({ x: z.uuid().default(randomUUID) })],
    ['a day', z.object({ x: z.string().default(() => new Date().toISOString().slice(0, 10)) })],
    ['a coerced Date', z.object({ x: z.coerce.date().default(() => new Date()) })],
    [
      'a fallback in a transform',
      z.object({ x: z.string().optional() }).transform(({ x }) => ({ x: x ?? randomUUID() })),
    ],
    ['a valibot default', v.object({ x: v.optional(v.string(), randomUUID) })],
  ])('holds a generated default: %s', (_, schema) => {
    expect(sendInput(schema, {}).steps[0]).toMatchObject({ status: 'running', input: { x: expect.any(String) } });
  });

  test('lacks a constant default that is in output form', () => {
    const [{ status, input }] = sendInput(z.object({ fee: Cents.default(250) }), {}).steps;
    expect([status, input]).toEqual(['running', {}]);
  });

  test.each([
    ['a random transform', z.object({ x: z.string().transform((x) => x + randomUUID()) }), { x: 'a' }],
    ['a clock in a transform', z.object({}).transform(() => ({ x: Date.now() })), {}],
    ['a Date default that JSON cannot hold', z.object({ x: z.date().default(() => new Date()) }), {}],
  ])('is refused for %s, naming the field', (_, schema, input) => {
    expect(sendInput(schema, input)).toMatchObject({ status: 'compensated', context: { error: createRefusal('x') } });
  });

  test('matches expectCommand without its defaults, and does not widen a check', async () => {
    const saga = defineSequence([definePayment({ input: z.object({ id: z.uuid().default(randomUUID) }) })]);
    scenario(saga).start({}).expectCommand('charge', {});
    expect((await checkSaga(saga, { input: {} })).findings).toEqual([]);
  });
});

describe('a transform from euros to cents', () => {
  const Amount = z.object({ amount: Cents });
  const charge = definePayment({ input: Amount });
  const quote = definePayment({ name: 'quote', output: Amount });
  const start = (targets, options, input = { amount: 12.5 }) => scenario(defineSequence(targets, options)).start(input);
  const Balanced = z.object({ amount: Cents, total: Cents }).refine(({ amount, total }) => amount === total);
  const ValibotAmount = v.object({
    amount: v.pipe(
      v.number(),
      v.transform((euros) => euros * 100),
    ),
  });

  test.each([
    [
      'one schema with a refinement over two fields',
      () => start([definePayment({ input: Balanced })], { input: Balanced }, { amount: 12.5, total: 12.5 }),
    ],
    ['one schema', () => start([charge], { input: Amount })],
    ['valibot', () => start([definePayment({ input: ValibotAmount })], { input: ValibotAmount })],
    [
      'a computed value',
      () =>
        start(
          [charge],
          { input: z.object({ price: Cents }), mappers: [({ input }) => ({ amount: input.price * 3 + 1 })] },
          { price: 12.5 },
        ),
    ],
    [
      'an output',
      () =>
        start([quote, charge], { mappers: [undefined, ({ output }) => output] }, {}).reply('quote', { amount: 12.5 }),
    ],
    [
      'a signal',
      () =>
        start([charge], { signals: { go: Amount }, mappers: [({ signal }) => signal] }, {}).signal({
          type: 'go',
          amount: 2,
        }),
    ],
    ["a child's input", () => start([defineSequence([], { name: 'child', input: Amount })], { input: Amount })],
    [
      "a child's output",
      () =>
        start([defineSequence([], { name: 'child', input: Amount }), charge], {
          mappers: [undefined, ({ output }) => output],
        }),
    ],
  ])('is refused, naming the field, where it would apply twice: %s', (_, run) => {
    const { context, steps } = run().saga;
    expect(context.error).toMatchObject(createRefusal('amount'));
    expect(steps.at(-1).status).toBe('failed');
  });

  test("is refused in a child's step if the parent has applied it", () => {
    const { saga } = start([defineSequence([charge], { name: 'child' })], { input: Amount });
    expect(saga.context.error.details.failure).toMatchObject(createRefusal('amount'));
  });

  test('is reported by checkSaga where it would apply twice', async () => {
    const { findings } = await checkSaga(defineSequence([charge], { input: Amount }), { input: { amount: 12.5 } });
    expect(findings[0].message).toMatch(/transformed twice: amount/);
  });

  test('applies once in correct programs', () => {
    start([charge], {}).expectCommand('charge', { amount: 12.5 });
    start([charge, charge], {}).reply('charge').expectCommand('charge', { amount: 12.5 });
    start([definePayment({ input: z.object({ amount: z.int() }) })], { input: Amount }).expectCommand('charge', {
      amount: 1250,
    });
    const Name = z.object({ name: z.string().toLowerCase() });
    const greet = ({ input }) => ({ name: `Dear ${input.name}` });
    const { saga } = start([definePayment({ input: Name })], { input: Name, mappers: [greet] }, { name: 'ANN' });
    expect(saga.steps[0]).toMatchObject({ status: 'running', input: { name: 'Dear ann' } });
  });
});

test.each([
  ['Yup', yup.object({ id: yup.string() })],
  ['valibot', v.objectAsync({ id: v.string() })],
  ['zod', z.object({ id: z.string().refine(async () => true) })],
])('an asynchronous %s schema is refused at definition', (_, schema) => {
  expect(() => definePayment({ output: schema })).toThrow(/output: The schema validates asynchronously/);
  expect(() => defineSequence([], { input: schema })).toThrow(/input: The schema validates asynchronously/);
});

test('scenario.reject refuses a code that the command does not declare', () => {
  const run = scenario(defineSequence([definePayment({ rejections: { declined: z.object({}) } })])).start({});
  expect(() => run.reject('charge', 'declinde', {})).toThrow(/does not declare the rejection "declinde".*"declined"/);
  run.reject('charge', 'declined', {}).expectStatus('compensated');
});

test("checkSaga does not call the states after a child's deadlock unreachable", async () => {
  const child = defineSequence([], { name: 'child', exclusiveKey: () => 'key' });
  const onError = [{ guard: failedWith(child, 'deadlock'), target: 'backingOff' }, { target: 'done' }];
  const machine = setup({ actors: { child: step(child) } }).createMachine({
    initial: 'calling',
    states: {
      calling: { invoke: { src: 'child', onDone: 'done', onError } },
      backingOff: { after: { 1000: 'failed' } },
      failed: { type: 'final', tags: 'compensate' },
      done: { type: 'final', tags: 'complete' },
    },
  });
  const { findings } = await checkSaga(defineSaga({ name: 'parent', version: 1, input: z.any(), machine }), {
    input: {},
  });
  expect(findings.filter(({ message }) => message.includes('"parent"'))).toEqual([]);
});

test('scenario.signal throws for a late signal, as orchestrator.signal does', () => {
  const run = scenario(defineSequence([definePayment()], { signals: { go: z.object({}) } })).start({});
  run.signal({ type: 'go' });
  expect(() => run.signal({ type: 'go' })).toThrow(expect.objectContaining({ code: 'signal_not_accepted' }));
});
