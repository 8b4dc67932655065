import { step } from 'sagabox';
import { scenario } from 'sagabox/testing';
import { expect, test } from 'vitest';
import { emit } from 'xstate';
import { COMPLETE_ONLY, defineChildSaga } from './defective-sagas.ts';
import { charge, createInvoke, defineTestSaga, input, order, ref, trip } from './sagas.ts';

const runUntilCharging = () => scenario(order).start(input).expectCommand('reserve', input).reply('reserve', ref);
const runUntilBooked = () =>
  scenario(trip).start(input).reply('hotel', ref).reply('tours[1]', ref).reply('tours', ref).reply('flight', ref);

test('an order is placed', () => {
  const run = runUntilCharging().expectCommand(charge).reply(charge, ref).reply('ship', ref);
  expect(run.expectNothing().saga).toMatchObject({ status: 'completed', state: 'placed' });
});

test('a rejection undoes the earlier steps', () => {
  const run = runUntilCharging().reject('charge', 'declined', { reason: 'funds' }).expectUndos('reserve');
  expect(run.saga).toMatchObject({ status: 'compensated', failure: { code: 'declined' } });
});

test('a timeout fires at its time, and a late reply does not prevent the undo of the step', () => {
  const run = runUntilCharging().advance(29_999).expectState('charging').advance(1).reply('charge', ref);
  expect(run.expectUndos('charge', 'reserve').saga.status).toBe('compensated');
});

test('after 30 days the undos come in reverse order of completion', () => {
  const run = runUntilBooked().advance({ days: 29, hours: 23 }).expectState('approval').advance({ hours: 1 });
  expect(run.expectUndos('flight', ['tours', 'tours'], 'hotel').saga.status).toBe('compensated');
});

test("a pivot's timeout is fenced first, and the fence decides", () => {
  const runUntilShipTimeout = () =>
    runUntilBooked().signal({ type: 'approve', by: 'desk' }).reply('charge', ref).advance({ minutes: 5 });
  expect(runUntilShipTimeout().reply('ship', ref).saga.status).toBe('completed');
  expect(runUntilShipTimeout().answerFence('ship', 'not_run').saga.status).toBe('compensating');
  expect(runUntilShipTimeout().answerFence('ship', 'unknown').saga.status).toBe('parked');
});

test('a failed undo parks, and an operator can retry it', () => {
  const run = runUntilCharging().cancel().failUndo('charge').expectStatus('parked').operate({ action: 'retry' });
  expect(run.expectUndos('charge', 'reserve').saga.status).toBe('compensated');
});

test("a child's steps are answered by name, and undone with the parent", () => {
  const inner = defineChildSaga({
    reserving: { entry: emit({ type: 'Began' }), invoke: createInvoke('reserve', 'placed') },
  });
  const saga = defineTestSaga(
    { calling: { invoke: createInvoke('inner', 'charging') }, charging: { invoke: createInvoke('charge', 'placed') } },
    { ...COMPLETE_ONLY, actors: { inner: step(inner) } },
  );
  const run = scenario(saga).start(input).reply('reserve', ref).exhaust('charge', { unsure: true });
  expect(run.expectUndos('charge', 'reserve').saga.status).toBe('compensated');
  expect(run.events).toEqual([{ type: 'Began' }]);
});

test.each([
  [(run) => run.expectCommand('ship'), /Expected the command "ship", but the saga is waiting for "charge"/],
  [(run) => run.expectCommand('charge', { ...input, cents: 1 }), /"cents":1\}, but it has .*"cents":450/],
  [(run) => run.reply('ship', ref), /Expected the command "ship"/],
  [(run) => run.expectNothing(), /waiting for "charge"/],
  [(run) => run.expectStatus('completed'), /to be completed, but it is running/],
  [(run) => run.expectState('charg'), /is in "charging"/],
  [(run) => run.cancel().expectUndos('reserve', 'charge'), /undo of "reserve", but .* the undo of "charge"/],
  [(run) => run.cancel().expectUndos('charge'), /no more undos/],
])('a wrong expectation throws with the history: %s', (expectation, message) => {
  expect(() => expectation(runUntilCharging())).toThrow(message);
  expect(() => expectation(runUntilCharging())).toThrow(
    /History:[\s\S]*step_succeeded {2}reserve {2}output=\{"ref":"r-1"\}/,
  );
});

test('an invalid output, rejection, signal or duration is refused', () => {
  expect(() => runUntilCharging().reply('charge', {})).toThrow(/output of step "charge" is invalid: ref/);
  expect(() => runUntilCharging().reject('charge', 'declined')).toThrow(/details of rejection "declined"/);
  expect(() => runUntilCharging().signal({ type: 'approve' })).toThrow(/no signal "approve"/);
  expect(() => runUntilCharging().advance({ day: 1 })).toThrow(/time to advance is invalid/);
  expect(() => scenario(order).reply('charge', ref)).toThrow(/has not started/);
});
