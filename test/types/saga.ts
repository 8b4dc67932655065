import {
  createOrchestrator,
  defineCommand,
  defineSaga,
  failedWith,
  failureDetails,
  fanOut,
  localTransport,
  step,
} from 'sagabox';
import { assign, setup } from 'xstate';
import { z } from 'zod';

const Order = z.object({ sku: z.string(), quantity: z.number().default(1) });
type Order = z.output<typeof Order>;
const Receipt = z.object({ id: z.string(), at: z.iso.datetime().transform((text) => new Date(text)) });
const charge = defineCommand({
  participant: 'payment',
  name: 'charge',
  input: Order,
  output: Receipt,
  rejections: { declined: z.object({ reason: z.string() }) },
});

const child = defineSaga({
  name: 'child',
  version: 1,
  input: Order,
  machine: setup({ types: {} as { input: Order; output: { packed: boolean } } }).createMachine({
    initial: 'done',
    states: { done: { type: 'final', tags: 'complete' } },
    output: { packed: true },
  }),
});

const base = setup({
  types: {} as {
    input: Order;
    context: Order & { note?: string | undefined };
    events: { type: 'approve'; by: string } | { type: 'stop' };
  },
  actors: { charge: step(charge), chargeAll: fanOut(charge), pack: step(child) },
});

const machine = base.createMachine({
  context: ({ input }) => input,
  initial: 'a',
  states: {
    a: {
      invoke: {
        src: 'charge',
        input: ({ context }) => ({ sku: context.sku }),
        onDone: { target: 'b', actions: assign({ note: ({ event }) => event.output.at.toISOString() }) },
        onError: {
          guard: failedWith(charge, 'declined', 'timeout'),
          target: 'c',
          actions: assign({ note: ({ event }) => failureDetails(charge, 'declined', event.error)?.reason }),
        },
      },
    },
    b: {
      invoke: {
        src: 'chargeAll',
        input: ({ context }) => [context],
        onDone: { actions: assign({ note: ({ event }) => event.output[0]?.id }) },
      },
    },
    c: {
      invoke: { src: 'pack', input: ({ context }) => context, onDone: { guard: ({ event }) => event.output.packed } },
    },
  },
});

base.createStateConfig({
  // @ts-expect-error The input lacks `sku`.
  invoke: { src: 'charge', input: () => ({ quantity: 1 }) },
});
base.createStateConfig({
  // @ts-expect-error A fan-out takes a list.
  invoke: { src: 'chargeAll', input: () => ({ sku: 'a' }) },
});
base.createStateConfig({
  // @ts-expect-error The output has no `total`.
  invoke: { src: 'charge', input: { sku: 'a' }, onDone: { guard: ({ event }) => event.output.total > 0 } },
});
base.createStateConfig({
  // @ts-expect-error The child's output has no `weight`.
  invoke: { src: 'pack', input: { sku: 'a' }, onDone: { guard: ({ event }) => event.output.weight > 0 } },
});
// @ts-expect-error No such rejection is declared.
failedWith(charge, 'decline');
// @ts-expect-error The details lack `reason`.
charge.rejection('declined', {});

const signals = { approve: z.object({ by: z.string() }), stop: z.object({}) };
const order = defineSaga({ name: 'order', version: 1, input: Order, signals, machine, keys: ({ sku }) => ({ sku }) });
// @ts-expect-error The schema does not give what the machine takes.
defineSaga({ name: 'order', version: 1, input: z.object({ id: z.string() }), machine });
// @ts-expect-error The machine expects `by` to be a string.
defineSaga({ name: 'order', version: 1, input: Order, machine, signals: { approve: z.object({ by: z.number() }) } });
// @ts-expect-error The machine has no such event.
defineSaga({ name: 'order', version: 1, input: Order, machine, signals: { aprove: z.object({ by: z.string() }) } });
defineSaga({ name: 'order', version: 1, input: Order, machine, signals, bufferedSignals: ['approve'] });
// @ts-expect-error A buffered signal must be declared.
defineSaga({ name: 'order', version: 1, input: Order, machine, signals, bufferedSignals: ['aprove'] });

const orchestrator = createOrchestrator({ connectionString: '', transport: localTransport(), sagas: [order] });
await orchestrator.startSaga(order, { id: 'a', input: { sku: 'a' } });
// @ts-expect-error `sku` is a string.
await orchestrator.startSaga(order, { id: 'a', input: { sku: 1 } });
await orchestrator.signal('a', { type: 'approve', by: 'finance' });
await orchestrator.signal('a', { type: 'stop' });
// @ts-expect-error `by` is missing.
await orchestrator.signal('a', { type: 'approve' });
// @ts-expect-error No such signal is declared.
await orchestrator.signal('a', { type: 'reject' });
(await orchestrator.waitFor('a')).context.sku.toUpperCase();
// @ts-expect-error The context has no `total`.
(await orchestrator.waitFor('a')).context.total;
