import { z } from 'zod';
import type { MessageBody } from '../protocol/message.ts';
import type { ServiceContainer } from './service-container.ts';

/** An encoding other than JSON for the events of a topic. `sagabox/schemas` creates formats for Avro and Protobuf. */
export interface Format {
  /** Throws `invalid_value`, with the path of the invalid field. It does not contact the registry. */
  check(data: unknown, label: string): void;
  /** Called before the service starts. The encoder can be used once the service has started. */
  bind(service: ServiceContainer, topic: string): Encoder;
}

export type Encoder = (data: unknown, label: string) => MessageBody;

export const formatOption: z.ZodType<Format> = z.custom<Format>(
  (value) => typeof (value as Format | null)?.bind === 'function' && typeof value === 'object',
  'Expected registry.avro(...) or registry.protobuf(...)',
);
