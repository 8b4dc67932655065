import { sql } from 'drizzle-orm';
import { createOutbox, createParticipant, createSubscriber, defineCommand, localTransport, Rejection } from 'sagabox';
import { z } from 'zod';

const options = { name: 'shop', connectionString: 'postgres://', transport: localTransport() };
const participant = createParticipant(options);
const outbox = createOutbox(options);
const contract = {
  participant: 'shop',
  input: z.object({ sku: z.string(), count: z.number().default(1) }),
  output: z.object({ at: z.string().transform((text) => new Date(text)) }),
};
const reserve = defineCommand({ ...contract, name: 'reserve', rejections: { gone: z.object({ sku: z.string() }) } });
const ship = defineCommand({ ...contract, name: 'ship', effect: 'irreversible' });
const notify = defineCommand({ participant: 'shop', name: 'notify', input: z.string(), effect: 'none' });
const decide = defineCommand({
  participant: 'shop',
  name: 'decide',
  input: z.string(),
  output: z.object({ word: z.enum(['yes', 'no']) }),
  effect: 'none',
});

// Handlers get the parsed form and return the input form.
participant.handle(reserve, {
  async run({ sku, count }, { tx, client, attempt, signal }) {
    count satisfies number;
    attempt satisfies number;
    signal satisfies AbortSignal;
    await tx.execute(sql`select 1`);
    await outbox.publish(tx, { topic: 'news', key: sku, type: 'Reserved', data: {} });
    await outbox.publish(client, { topic: 'news', key: sku, type: 'Reserved', data: {} });
    if (count > 9) throw reserve.rejection('gone', { sku });
    return { at: 'now' };
  },
  compensate: (_input, { output }) => output.at satisfies Date,
});
participant.handle(notify, { async run() {} });
participant.handle(decide, { run: async () => ({ word: 'yes' }) });
participant.handleExternal(decide, { run: async (text, { defer }) => (text ? defer() : { word: 'no' }) });
participant.handleExternal(notify, {
  async run(_text, { defer }) {
    return defer();
  },
});
participant.handleBatch(decide, { run: async (items) => items.map(() => ({ word: 'yes' })) });

// @ts-expect-error A compensable command needs `compensate`.
participant.handle(reserve, { run: () => ({ at: 'now' }) });
// @ts-expect-error An irreversible one cannot have it.
participant.handle(ship, { run: () => ({ at: 'now' }), compensate() {} });
// @ts-expect-error The output is in the schema's input form.
participant.handle(ship, { run: () => ({ at: new Date() }) });
// @ts-expect-error The input has no such field.
participant.handle(ship, { run: (input) => ({ at: input.colour }) });
// @ts-expect-error Only an external handler has a token.
participant.handle(ship, { run: (_input, { completionToken }) => ({ at: completionToken }) });
// @ts-expect-error A misspelt option.
participant.handle(ship, { run: () => ({ at: 'now' }), timeout: 5 });

participant.handleExternal(reserve, {
  run: ({ count }, { idempotencyKey, defer }) => (count > 1 ? defer() : { at: idempotencyKey }),
  // @ts-expect-error No attempt may have been seen to succeed.
  compensate: (_input, { output }) => output.at,
});
// @ts-expect-error An external handler has no transaction.
participant.handleExternal(notify, { run: (_input, { tx }) => void tx });

participant.handleBatch(ship, {
  run: (items) => items.map(({ input }) => (input.count ? { at: input.sku } : new Rejection('none'))),
});
// @ts-expect-error One answer for each item.
participant.handleBatch(ship, { run: () => ({ at: 'now' }) });

const subscriber = createSubscriber(options);
const schema = z.object({ cents: z.number() });
subscriber.on('news', ({ data }) => data.cents satisfies number, { schema });
subscriber.on(
  'news',
  { type: 'Paid', schema, version: 2, upgrade: { 1: (old: { euros: number }) => ({ cents: old.euros * 100 }) } },
  ({ data }, { tx }) => tx.execute(sql`select ${data.cents satisfies number}`),
);
// @ts-expect-error The schema has no such field.
subscriber.on('news', { schema }, ({ data }) => data.euros);
// @ts-expect-error With no schema, the data is unknown.
subscriber.on('news', ({ data }) => data.cents);
