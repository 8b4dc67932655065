import { randomUUID } from 'node:crypto';
import { text } from 'drizzle-orm/pg-core';
import { createParticipant, type Participant } from 'sagabox';
import { ship } from './contracts.ts';
import { createTablesOnce, shop } from './database.ts';
import type { ServiceOptions } from './settings.ts';

export const parcels = shop.table('parcels', {
  trackingCode: text('tracking_code').primaryKey(),
  orderId: text('order_id').notNull(),
  country: text().notNull(),
});

const SCHEMA_SQL =
  'create table shop.parcels (tracking_code text primary key, order_id text not null, country text not null)';

/** No carrier goes to Antarctica. */
export const UNSERVED_COUNTRY = 'AQ';

export async function createShippingService(serviceOptions: ServiceOptions): Promise<Participant> {
  await createTablesOnce(serviceOptions.connectionString, 'shop.parcels', SCHEMA_SQL);
  const shipping = createParticipant({ name: 'shipping', ...serviceOptions });

  shipping.handle(ship, {
    async run({ orderId, country }, { tx }) {
      if (country === UNSERVED_COUNTRY) throw ship.rejection('undeliverable', { country });
      const trackingCode = randomUUID();
      await tx.insert(parcels).values({ trackingCode, orderId, country });
      return { trackingCode };
    },
  });
  return shipping;
}
