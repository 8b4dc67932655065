import { openPool, withDatabase } from '../../examples/shop/database.ts';
import { createLoadOrder } from '../../examples/shop/samples.ts';
import { UNSERVED_COUNTRY } from '../../examples/shop/shipping.ts';

/**
 * The limit on pending orders is `min` plus the orders that ended during the last `pollCount` polls, up to `max`.
 * A lower limit gives smaller batches and less throughput, and with a higher one steps would time out. The next fault's
 * recovery time includes the pending orders, so for the last orders the limit falls to that of `finalPollCount` polls.
 */
const PENDING_LIMIT = { min: 100, max: 1500, pollCount: 30, finalPollCount: 10 };
/** With more unaccepted orders, requests would time out in the queue, and their retries would starve all other work. */
const MAX_UNACCEPTED_ORDERS = 200;
const ORDERS_PER_REQUEST = 50;
/**
 * A Node.js server accepts one connection per iteration of its event loop, which is about ten a second when it is
 * saturated. With a connection for each waiting order, recovery times would measure the queue of those connections.
 */
const CONNECTIONS_PER_REPLICA = 3;
const TICK_MS = 100;
/** With only the shop's four products, contention for their row locks would limit the throughput. */
const PRODUCT_COUNT = 100;
const UNIT_PRICE_CENTS = 250;

/** Every tenth order is declined. In addition, every twentieth is rejected by shipping, and is therefore refunded. */
function createOrder(orderIndex) {
  const order = createLoadOrder(orderIndex);
  const lines = order.lines.map((line, i) => ({ ...line, sku: `item-${(orderIndex + 7 * i) % PRODUCT_COUNT}` }));
  const cents = lines.reduce((sum, { quantity }) => sum + quantity * UNIT_PRICE_CENTS, 0);
  // Every seventh order has no price and starts in the shop's own transaction. The other sagas start in batches.
  return {
    ...order,
    lines,
    ...(orderIndex % 7 > 0 && { cents }),
    ...(orderIndex % 20 === 4 && { country: UNSERVED_COUNTRY }),
  };
}

/** Simulates customers: sends each order until it is accepted, and polls for the notice that it has ended. */
export class LoadGenerator {
  placedCount = 0;
  /** The orders with no notice yet. */
  pendingOrderIds = new Set();
  #shop;
  #sleep;
  #pool;
  /** The unaccepted orders that are in no request, oldest first. */
  #unsentOrders = [];
  /** The URL of the order replica of each connection that can take a request. */
  #idleUrls;
  #recentEndedCounts = [];
  #unacceptedCount = 0;
  #polling;

  constructor(shop, sleep) {
    this.#shop = shop;
    this.#sleep = sleep;
    const urls = shop.getProcesses('order').map(({ url }) => url);
    this.#idleUrls = Array(CONNECTIONS_PER_REPLICA).fill(urls).flat();
    this.#pool = openPool(shop.getDatabaseUrl('notifications'));
  }

  async start() {
    const insertProducts = (service, table, values) =>
      withDatabase(this.#shop.getDatabaseUrl(service), (tx) =>
        tx.execute(
          `insert into shop.${table} select 'item-' || n, ${values} from generate_series(0, ${PRODUCT_COUNT - 1}) n`,
        ),
      );
    await insertProducts('order', 'products', UNIT_PRICE_CENTS);
    await insertProducts('inventory', 'stock', '1000000, 1000000');
    await this.#pool.query('create index on shop.notices (order_id)');
    this.#polling = this.#pollNotices().catch(() => {});
  }

  /** Must be called after `sleep` has been aborted, which ends the polling. */
  async close() {
    await this.#polling;
    await this.#pool.end();
  }

  /** Places the next `count` orders, and returns their ids. */
  placeOrders(count) {
    const orders = Array.from({ length: count }, () => createOrder(this.placedCount++));
    for (const { orderId } of orders) this.pendingOrderIds.add(orderId);
    this.#unacceptedCount += count;
    this.#unsentOrders.push(...orders);
    this.#dispatchOrders();
    return orders.map(({ orderId }) => orderId);
  }

  /** Places orders as fast as the shop completes them, until `placedCount` reaches `targetCount`. Returns that rate. */
  async placeAtFullSpeed(targetCount) {
    const getEndedCount = () => this.placedCount - this.pendingOrderIds.size;
    const [initialCount, startedAt] = [getEndedCount(), performance.now()];
    while (this.placedCount < targetCount) {
      const remainingCount = targetCount - this.placedCount;
      const capacity = this.#getPendingLimit(remainingCount) - this.pendingOrderIds.size;
      this.placeOrders(Math.max(Math.min(remainingCount, capacity, MAX_UNACCEPTED_ORDERS - this.#unacceptedCount), 0));
      await this.#sleep(TICK_MS);
    }
    return (1000 * (getEndedCount() - initialCount)) / Math.max(performance.now() - startedAt, TICK_MS);
  }

  /** Spreads `count` orders over `seconds`, regardless of the shop's throughput, until `shouldStop` returns true. */
  async placeAtFixedRate(count, seconds, shouldStop) {
    const [initialCount, startedAt] = [this.placedCount, performance.now()];
    while (!shouldStop()) {
      const elapsedFraction = Math.min((performance.now() - startedAt) / (seconds * 1000), 1);
      this.placeOrders(initialCount + Math.floor(count * elapsedFraction) - this.placedCount);
      await this.#sleep(TICK_MS);
    }
  }

  #getPendingLimit(remainingCount) {
    const { min, max, pollCount, finalPollCount } = PENDING_LIMIT;
    const countEnded = (polls) => this.#recentEndedCounts.slice(-polls).reduce((sum, count) => sum + count, 0);
    return Math.min(min + countEnded(pollCount), min + countEnded(finalPollCount) + remainingCount, max);
  }

  #dispatchOrders() {
    while (this.#unsentOrders.length > 0 && this.#idleUrls.length > 0)
      this.#sendOrders(this.#idleUrls.shift(), this.#unsentOrders.splice(0, ORDERS_PER_REQUEST)).catch(() => {});
  }

  /** Orders that are not accepted return to the queue, where the other replica has priority. The connection pauses. */
  async #sendOrders(url, orders) {
    const request = { method: 'POST', body: JSON.stringify(orders), signal: AbortSignal.timeout(5000) };
    const acceptedIds = await fetch(url, request)
      .then((response) => response.json())
      .catch(() => []);
    this.#unacceptedCount -= acceptedIds.length;
    if (acceptedIds.length < orders.length) {
      this.#unsentOrders.unshift(...orders.filter(({ orderId }) => !acceptedIds.includes(orderId)));
      this.#idleUrls.sort((a, b) => Number(a === url) - Number(b === url));
      this.#dispatchOrders();
      await this.#sleep(500);
    }
    this.#idleUrls.push(url);
    this.#dispatchOrders();
  }

  async #pollNotices() {
    for (; ; await this.#sleep(2 * TICK_MS)) {
      const { rows } = await this.#pool
        .query('select order_id from shop.notices where order_id = any ($1)', [[...this.pendingOrderIds]])
        .catch(() => ({ rows: [] }));
      for (const row of rows) this.pendingOrderIds.delete(row.order_id);
      this.#recentEndedCounts = [...this.#recentEndedCounts, rows.length].slice(-PENDING_LIMIT.pollCount);
    }
  }
}
