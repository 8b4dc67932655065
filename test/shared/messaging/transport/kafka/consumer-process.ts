// A consumer process whose `receive` never resolves. Each second it prints its readiness and how many timers it has set.
import { createHook } from 'node:async_hooks';
import { kafkaTransport } from 'sagabox/kafka';
import { createTransportContext } from './harness.ts';

const [topicPrefix, sessionMs] = process.argv.slice(2);
const transport = kafkaTransport({ brokers: process.env.KAFKA_BROKERS, topicPrefix });
const context = createTransportContext({ timeouts: sessionMs ? { kafkaSessionMs: Number(sessionMs) } : {} });
const consumer = transport.consumer(context, {
  group: 'readers',
  topics: ['events'],
  receive: () => new Promise(() => console.log('received')),
});
await consumer.start();

let timerCount = 0;
createHook({
  init(_, type) {
    if (type === 'Timeout') timerCount++;
  },
}).enable();
const reportTimer = setInterval(() => {
  console.log(`${consumer.getReadinessError() ?? 'ready'}, timers ${timerCount}`);
  timerCount = 0;
}, 1000);
process.once('SIGTERM', () => {
  clearInterval(reportTimer);
  consumer.stop();
});
