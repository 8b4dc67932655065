import { openShop, order } from './shop.ts';
import { measureSystem, plan } from './worker.ts';

const { orchestrator, stop } = await openShop(plan);
await measureSystem({
  async place(input) {
    await orchestrator.startSaga(order, { id: input.orderId, input });
    return (await orchestrator.waitFor(input.orderId)).status === 'completed';
  },
  stop,
});
