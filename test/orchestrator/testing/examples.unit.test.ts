import { checkSaga } from 'sagabox/testing';
import { expect, test } from 'vitest';
import { orderSaga } from '../../../examples/shop/order/saga.ts';
import { SAMPLES } from '../../../examples/shop/samples.ts';
import { trip } from '../../../examples/trip/saga.ts';

test("the shop's order saga has no findings", async () => {
  const inputs = SAMPLES.map((order) => ({ ...order, cents: 4500 }));
  const outputs = { charge: [{ chargeId: 'ch-1' }], ship: [{ trackingCode: 'T-1' }] };
  expect(await checkSaga(orderSaga, { inputs, outputs })).toMatchObject({ ok: true, findings: [] });
});

test('the trip has no findings', async () => {
  const outputs = { hold: [{ cents: 20_000 }, { cents: 90_000 }] };
  const result = await checkSaga(trip, { input: { tripId: 't-1', city: 'Lisbon' }, outputs });
  expect(result).toMatchObject({ ok: true, findings: [] });
});
