// An orchestrator with one saga, whose timer fires after three seconds. It runs until it is killed.
import { createOrchestrator, defineSaga, localTransport } from 'sagabox';
import { createMachine } from 'xstate';
import { z } from 'zod';

const states = { waiting: { after: { 3000: 'done' } }, done: { type: 'final', tags: 'complete' } };
const timerSaga = defineSaga({
  name: 'timer',
  version: 1,
  input: z.object({}),
  machine: createMachine({ initial: 'waiting', states }),
});
const orchestrator = createOrchestrator({
  connectionString: process.argv[2],
  transport: localTransport(),
  sagas: [timerSaga],
});
await orchestrator.start();
await orchestrator.startSaga(timerSaga, { id: 'timer', input: {} });
console.log('Started');
await orchestrator.waitFor('timer');
console.log(`History ${JSON.stringify(await orchestrator.getHistory('timer'))}`);
