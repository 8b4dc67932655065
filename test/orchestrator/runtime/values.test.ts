import { createParticipant, defineCommand, Rejection, step } from 'sagabox';
import { expect, test } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { startService } from '../../helpers/database.ts';
import { createSagaHarness, defineOrderSaga, defineTestSaga, invokeState } from './harness.ts';

const circular = {};
circular.again = circular;
const REFUSED_VALUES = [
  [new Date(0), /value is a Date/],
  [10n, /value is a BigInt/],
  [[1, undefined], /value\[1\] is undefined/],
  [Number.NaN, /value is NaN/],
  [2 ** 53 + 2, /value is beyond 2\^53/],
  [new Map(), /value is a Map/],
  [() => {}, /value is a function/],
  [circular, /value.again.*circular/],
  ['x'.repeat(5_000_000), /larger than the limit/],
];

test('a value that would not survive a JSON round trip is refused with its path', async () => {
  const assignRefusedValue = assign({ value: ({ context }) => REFUSED_VALUES[context.caseIndex][0] });
  const harness = await createSagaHarness([
    defineTestSaga({ reserving: invokeState('reserve', { target: 'done', actions: assignRefusedValue }) }),
  ]);
  for (const [caseIndex, [value, message]] of REFUSED_VALUES.entries()) {
    await expect(harness.startSaga({ value })).rejects.toThrow(message);
    await harness.startSaga({ caseIndex }, `context ${caseIndex}`);
    expect(await harness.waitForCompletion(`context ${caseIndex}`)).toMatchObject({
      status: 'parked',
      diagnosis: { message: expect.stringMatching(message) },
    });
  }
});

test('a context is stored when it changes in place or only in order, and stays when it does not change', async () => {
  const changes = {
    none: () => ({}),
    inPlace: ({ context }) => void context.list.push(2) ?? {},
    order: ({ context }) => ({ pair: { b: context.pair.b, a: context.pair.a } }),
  };
  const change = assign((args) => changes[args.context.changeKind](args));
  const states = {
    reserving: invokeState('reserve', { target: 'charging', actions: change }),
    charging: invokeState('charge', 'done'),
  };
  const harness = await createSagaHarness([defineTestSaga(states)]);
  const stored = {};
  for (const changeKind of Object.keys(changes)) {
    await harness.startSaga({ changeKind, list: [1], pair: { a: 1, b: 2 } }, changeKind);
    await harness.waitForCompletion(changeKind);
    const { list, pair } = (await harness.getSaga(changeKind)).context;
    stored[changeKind] = JSON.stringify([list, pair]);
  }
  expect(stored).toEqual({
    none: '[[1],{"a":1,"b":2}]',
    inPlace: '[[1,2],{"a":1,"b":2}]',
    order: '[[1],{"b":2,"a":1}]',
  });
});

test('unusual strings and keys are stored exactly, with a restart between steps', async () => {
  const unusualJson = JSON.parse(
    '{"__proto__": {"a": 1}, "nul": "a\\u0000b", "half": "\\ud800", "sql": "\'; --\\\\", "ref": {"xstate$$type": 1, "id": "x"}, "max": 9007199254740991}',
  );
  const input = z.custom();
  const harness = await createSagaHarness([
    defineOrderSaga({ input, root: { output: ({ context }) => context }, keys: () => ({ quote: `"'{,}` }) }),
  ]);
  const id = `it's "odd" {a,b} \\ 🙂`;
  const charging = harness.intercept({ command: 'charge' });
  await harness.startSaga({ unusualJson }, id);
  await charging.waitForMessages();
  charging.stopIntercepting();
  await harness.orchestrator.stop();
  await harness.orchestrator.start();
  await charging.release();
  await harness.waitForCompletion(id);
  const saga = await harness.getSaga(id);
  for (const copy of [saga.input, saga.context, saga.output, saga.steps[2].input])
    expect(JSON.stringify(copy)).toBe(JSON.stringify({ unusualJson }));
});

test('NUL and lone surrogates in errors are recorded', async () => {
  const harness = await createSagaHarness([defineOrderSaga({ stuckAfterMs: 0 })]);
  harness.hooks.charge = () => Promise.reject(new Rejection('no', { text: '\0\ud800' }));
  harness.hooks['undo reserve'] = () => Promise.reject(new Error('bad \0 \ud800 text'));
  await harness.startSaga();
  await harness.waitForCompletion();
  expect(await harness.getSaga()).toMatchObject({
    failure: { details: { text: '\0\ud800' } },
    diagnosis: { message: expect.stringContaining('bad \\u0000 \\ud800 text') },
  });
});

test("a schema's transforms apply once", async () => {
  const doubled = z.object({ n: z.number().transform((n) => n * 2) });
  const tripled = z.object({ n: z.number().transform((n) => n * 3) });
  const twice = defineCommand({ participant: 'maths', name: 'twice', input: doubled, output: tripled });
  const assignOutput = assign({ output: ({ event }) => event.output });
  const on = { go: { target: 'failed', actions: assign({ signal: ({ event }) => event.n }) } };
  const saga = defineTestSaga(
    { computing: invokeState('twice', { target: 'waiting', actions: assignOutput }), waiting: { on } },
    { input: z.object({ n: z.number() }), signals: { go: doubled }, actors: { twice: step(twice) } },
  );
  const harness = await createSagaHarness([saga]);
  const compensateArguments = [];
  const maths = createParticipant({ name: 'maths', pool: harness.pool, transport: harness.transport });
  maths.handle(twice, {
    run: ({ n }) => ({ n: n + 1 }),
    compensate: (input, { output }) => void compensateArguments.push(input, output),
  });
  await startService(maths);
  await harness.startSaga({ n: 1 });
  await harness.orchestrator.signal('s', { type: 'go', n: 5 });
  expect((await harness.waitForCompletion()).context).toEqual({ n: 1, output: { n: 9 }, signal: 10 });
  expect(compensateArguments).toEqual([{ n: 2 }, { n: 9 }]);
});

test('changing the input after a start does not reach the saga', async () => {
  const harness = await createSagaHarness([defineOrderSaga()]);
  const input = { tag: 'a' };
  const starting = harness.startSaga(input);
  input.tag = 'b';
  await starting;
  await harness.waitForCompletion();
  expect(await harness.listEffects()).toEqual(['reserve a', 'charge a', 'ship a']);
});
