// The workload as a user of Sagabox would write it, with every setting at its default.
import type pg from 'pg';
import {
  type BatchItem,
  createOrchestrator,
  createParticipant,
  defineCommand,
  defineSaga,
  localTransport,
  type Orchestrator,
  type Participant,
  postgresTransport,
  Rejection,
  step,
} from 'sagabox';
import { setup } from 'xstate';
import { z } from 'zod';
import type { RunPlan } from './worker.ts';
import { buildInsertSql, type Order, type Table } from './workload.ts';

const OrderSchema = z.object({
  orderId: z.string(),
  customer: z.string(),
  amount: z.int(),
  declined: z.boolean(),
  address: z.string(),
  lines: z.array(z.object({ sku: z.string(), quantity: z.int() })),
});
const contract = { input: OrderSchema, output: z.object({ reference: z.string() }) };
const reserve = defineCommand({ participant: 'inventory', name: 'reserve', ...contract });
const charge = defineCommand({ participant: 'payment', name: 'charge', ...contract });
const ship = defineCommand({ participant: 'shipping', name: 'ship', ...contract });

export const order = defineSaga({
  name: 'order',
  version: 1,
  input: OrderSchema,
  machine: setup({
    types: {} as { input: Order; context: Order },
    actors: { reserve: step(reserve), charge: step(charge), ship: step(ship) },
  }).createMachine({
    context: ({ input }) => input,
    initial: 'reserving',
    states: {
      reserving: { invoke: { src: 'reserve', input: ({ context }) => context, onDone: 'charging' } },
      charging: { invoke: { src: 'charge', input: ({ context }) => context, onDone: 'shipping', onError: 'declined' } },
      shipping: { invoke: { src: 'ship', input: ({ context }) => context, onDone: 'placed' } },
      placed: { type: 'final', tags: 'complete' },
      declined: { type: 'final', tags: 'compensate' },
    },
  }),
});

const STEPS: [command: typeof reserve, table: Table, compensationKind: string][] = [
  [reserve, 'stock', 'release'],
  [charge, 'payments', 'refund'],
  [ship, 'shipments', 'recall'],
];

export async function openShop(
  plan: Pick<
    RunPlan,
    | 'url'
    | 'brokers'
    | 'usesPostgresTransport'
    | 'batch'
    | 'groupCommit'
    | 'reserveConcurrency'
    | 'updatesHotRow'
    | 'retentionMs'
  >,
): Promise<{ orchestrator: Orchestrator<typeof order>; stop(): Promise<void> }> {
  const { url: connectionString, brokers, retentionMs } = plan;
  const transport = brokers
    ? (await import('sagabox/kafka')).kafkaTransport({
        brokers,
        topicPrefix: `${new URL(connectionString).pathname.slice(1)}.`,
      })
    : plan.usesPostgresTransport
      ? postgresTransport({ connectionString })
      : localTransport();
  const options = { connectionString, transport, retentionMs, outbox: { retentionMs } };

  const participants = STEPS.map(([command, table, compensationKind]): Participant => {
    const participant = createParticipant({ name: command.participant, ...options });
    const text = buildInsertSql(table, false, plan.updatesHotRow);
    const insertRow = (client: pg.ClientBase, kind: string, { orderId, amount }: Order): Promise<unknown> =>
      client.query({ name: table, text, values: [orderId, kind, amount] });
    const isDeclined = (input: Order): boolean => command === charge && input.declined;
    const compensate = (input: Order, { client }: { client: pg.ClientBase }): Promise<unknown> =>
      insertRow(client, compensationKind, input);
    if (!plan.batch) {
      return participant.handle(command, {
        groupCommit: plan.groupCommit ?? false,
        ...(command === reserve && plan.reserveConcurrency ? { concurrency: plan.reserveConcurrency } : {}),
        async run(input, { client }) {
          if (isDeclined(input)) throw new Rejection('declined');
          await insertRow(client, command.name, input);
          return { reference: input.orderId };
        },
        compensate,
      });
    }
    return participant.handleBatch(command, {
      async run(items: BatchItem<Order>[], { client }) {
        const acceptedOrders = items.map(({ input }) => input).filter((input) => !isDeclined(input));
        await client.query({
          name: `${table} batch`,
          text: `insert into ${table} select id, $2, amount from unnest($1::text[], $3::int[]) as t (id, amount)`,
          values: [
            acceptedOrders.map(({ orderId }) => orderId),
            command.name,
            acceptedOrders.map(({ amount }) => amount),
          ],
        });
        return items.map(({ input }) => (isDeclined(input) ? new Rejection('declined') : { reference: input.orderId }));
      },
      compensate,
    });
  });
  const orchestrator = createOrchestrator({ sagas: [order], ...options });
  const services = [...participants, orchestrator];
  await Promise.all(services.map((service) => service.start()));
  return { orchestrator, stop: async () => void (await Promise.all(services.map((service) => service.stop()))) };
}
