import type { Transport } from '../transport.ts';
import { createKafkaConsumer } from './consumer.ts';
import { type KafkaOptions, parseKafkaOptions } from './options.ts';
import { KafkaProducer } from './producer.ts';

export type { KafkaOptions, TopicOptions } from './options.ts';

/** Delivers messages through Apache Kafka. It connects only when a service starts, and several services may share it. */
export function kafkaTransport(options: KafkaOptions): Transport {
  const settings = parseKafkaOptions(options);
  return {
    topicPrefix: settings.topicPrefix,
    producer: (context) => new KafkaProducer(settings, context),
    consumer: (context, subscription) => createKafkaConsumer(settings, context, subscription),
  };
}
