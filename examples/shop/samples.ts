import type { OrderRequest } from './contracts.ts';
import { CUSTOMER_COUNT, EMPTY_ACCOUNT } from './gateway.ts';
import { UNSERVED_COUNTRY } from './shipping.ts';

const SKUS = ['kettle', 'teapot', 'mug', 'tea'];

/** Creates the order at `index` of a load test. It has one to three lines, and every tenth is declined at payment. */
export function createLoadOrder(index: number): OrderRequest {
  return {
    orderId: `order-${index}`,
    customerId: index % 10 === 9 ? EMPTY_ACCOUNT : `customer-${1 + (index % CUSTOMER_COUNT)}`,
    country: 'NL',
    lines: Array.from({ length: 1 + (index % 3) }, (_, i) => ({
      sku: SKUS[(index + i) % SKUS.length] as string,
      quantity: 1 + i,
    })),
  };
}

const createSample = (
  index: number,
  customerId: string,
  quantities: Record<string, number>,
  country = 'NL',
): OrderRequest => ({
  orderId: `sample-${index}`,
  customerId,
  country,
  lines: Object.entries(quantities).map(([sku, quantity]) => ({ sku, quantity })),
});

/** One order for each possible outcome. */
export const SAMPLES: readonly OrderRequest[] = [
  createSample(1, 'customer-1', { kettle: 1, tea: 2 }),
  createSample(2, 'customer-2', { teapot: 1, mug: 4 }, 'JP'),
  createSample(3, EMPTY_ACCOUNT, { kettle: 1, mug: 2 }),
  createSample(4, 'customer-3', { tea: 3, samovar: 2 }),
  createSample(5, 'customer-4', { teapot: 1 }, UNSERVED_COUNTRY),
];

/** The demo makes this customer's bank refuse refunds while it places these orders, so that they park. */
export const REFUND_REFUSED_CUSTOMER = 'customer-13';
export const PARKED_SAMPLES: readonly OrderRequest[] = [6, 7, 8].map((index) =>
  createSample(index, REFUND_REFUSED_CUSTOMER, { mug: index - 5 }, UNSERVED_COUNTRY),
);
