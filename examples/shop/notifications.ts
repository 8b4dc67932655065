import { text } from 'drizzle-orm/pg-core';
import { createSubscriber, type Subscriber } from 'sagabox';
import { ORDER_EVENTS, OrderEventData } from './contracts.ts';
import { createTablesOnce, shop } from './database.ts';
import type { ServiceOptions } from './settings.ts';

export const notices = shop.table('notices', {
  orderId: text('order_id').notNull(),
  customerId: text('customer_id').notNull(),
  kind: text().notNull(),
  body: text().notNull(),
});

const SCHEMA_SQL = `create table shop.notices (
  order_id text not null, customer_id text not null, kind text not null, body text not null)`;

/** An example of choreography: no saga calls this service. It subscribes to order events and writes one notice each. */
export async function createNotificationsService({ connectionString, transport }: ServiceOptions): Promise<Subscriber> {
  await createTablesOnce(connectionString, 'shop.notices', SCHEMA_SQL);
  const notifications = createSubscriber({ name: 'notifications', connectionString, transport });

  notifications.on(ORDER_EVENTS, async ({ type, data }, { tx }) => {
    const { orderId, customerId, trackingCode, reason } = OrderEventData.parse(data);
    const outcome = type === 'OrderShipped' ? `is on its way: ${trackingCode}` : `was cancelled: ${reason}`;
    await tx.insert(notices).values({ orderId, customerId, kind: type, body: `Your order ${orderId} ${outcome}.` });
  });
  return notifications;
}
