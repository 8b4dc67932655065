// The commands and events that the services share. Everything else is private to one service.
import { defineCommand } from 'sagabox';
import { z } from 'zod';

const Id = z
  .string()
  .trim()
  .min(1)
  .max(100)
  .regex(/^[^\p{Cc}\p{Surrogate}]*$/u, 'Expected printable text');
const Line = z.object({ sku: Id, quantity: z.int().min(1).max(10_000) });

export const OrderRequest = z.object({
  orderId: Id,
  customerId: Id,
  country: z
    .string()
    .trim()
    .toUpperCase()
    .regex(/^[A-Z]{2}$/, 'Expected a two-letter country code'),
  lines: z.array(Line).min(1).max(100),
});
export type OrderRequest = z.infer<typeof OrderRequest>;

export const Order = OrderRequest.extend({ cents: z.int().min(1) });
export type Order = z.infer<typeof Order>;

export const reserve = defineCommand({
  participant: 'inventory',
  name: 'reserve',
  input: Line.extend({ orderId: Id }),
  rejections: { out_of_stock: z.object({ sku: z.string() }) },
});

export const Charge = Order.pick({ orderId: true, customerId: true, cents: true });

export const charge = defineCommand({
  participant: 'payment',
  name: 'charge',
  input: Charge,
  output: z.object({ chargeId: z.string() }),
  rejections: { declined: z.object({ reason: z.string() }) },
});

export const ship = defineCommand({
  participant: 'shipping',
  name: 'ship',
  input: Order.pick({ orderId: true, country: true }),
  output: z.object({ trackingCode: z.string() }),
  rejections: { undeliverable: z.object({ country: z.string() }) },
  effect: 'irreversible',
});

export const ORDER_EVENTS = 'order.events';

/** The data of `OrderShipped` and `OrderCancelled`. */
export const OrderEventData = z.object({
  orderId: Id,
  customerId: Id,
  trackingCode: z.string().optional(),
  reason: z.string().optional(),
});
export type OrderEventData = z.infer<typeof OrderEventData>;
