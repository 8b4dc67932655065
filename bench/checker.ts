// Times checkSaga on sagas of 12 steps in three parallel branches: npm run bench:checker
import { cpus } from 'node:os';
import { defineCommand, defineSaga, type Saga, step } from 'sagabox';
import { checkSaga } from 'sagabox/testing';
import { assign, setup } from 'xstate';
import { z } from 'zod';

const BRANCHES = ['flight', 'hotel', 'car'];
const STAGES = ['quote', 'hold', 'pay', 'confirm'];
const LIMIT_MS = 5000;

const Trip = z.object({ id: z.string() });
const stepNames = BRANCHES.flatMap((branch) => STAGES.map((stage) => `${branch}_${stage}`));

/**
 * Each step declares a rejection and stores its output. `hasTimers` adds a timeout per step and an overall deadline.
 */
function createTripSaga(hasTimers: boolean): Saga {
  const actors = stepNames.map((name, i) => {
    const [participant = ''] = name.split('_');
    const command = defineCommand({ participant, name, input: Trip, output: Trip, rejections: { refused: Trip } });
    return [name, step(command, hasTimers ? { timeoutMs: 10_000 + 7000 * i } : {})];
  });
  const createRegion = (branch: string): object => ({
    initial: STAGES[0],
    states: {
      ...Object.fromEntries(
        STAGES.map((stage, i) => {
          const src = `${branch}_${stage}`;
          const onDone = { target: STAGES[i + 1] ?? 'done', actions: assign(({ event }) => ({ [src]: event.output })) };
          return [stage, { invoke: { src, input: { id: 't-1' }, onDone } }];
        }),
      ),
      done: { type: 'final' },
    },
  });
  const machine = setup({ actors: Object.fromEntries(actors) }).createMachine({
    context: {},
    initial: 'booking',
    states: {
      booking: {
        type: 'parallel',
        states: Object.fromEntries(BRANCHES.map((branch) => [branch, createRegion(branch)])),
        onDone: 'booked',
        after: hasTimers ? { 120000: 'expired' } : {},
      },
      booked: { type: 'final', tags: 'complete' },
      ...(hasTimers && { expired: { type: 'final', tags: 'compensate' } }),
    },
  } as never);
  return defineSaga({ name: 'trip', version: 1, input: Trip, machine } as never);
}

console.log(`Node ${process.version}, ${cpus()[0]?.model}`);
for (const [label, hasTimers] of [
  ['no timers', false],
  ['12 timeouts and a deadline', true],
] as const) {
  const outputs = Object.fromEntries(stepNames.map((name) => [name, [{ id: name }]]));
  const startedAt = performance.now();
  const { ok, states, explored } = await checkSaga(createTripSaga(hasTimers), { input: { id: 't-1' }, outputs });
  const elapsedMs = Math.round(performance.now() - startedAt);
  console.log(`${label}: ${elapsedMs} ms, ${states} states, ${explored} moves, ${ok ? 'ok' : 'NOT ok'}`);
  if (!ok || elapsedMs > LIMIT_MS) process.exitCode = 1;
}
