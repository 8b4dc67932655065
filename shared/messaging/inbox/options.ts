import { z } from 'zod';
import { type ServiceOptions, serviceOptions } from '../service-container.ts';

/** The options that participants and subscribers share. */
export interface ReceiverOptions extends ServiceOptions {
  /** How long the deduplication row of a finished step or a handled event is kept. Default 30 days. */
  retentionMs?: number | undefined;
  /** How long a replica may go without renewing its lease before other replicas claim its messages. Default 5 s. */
  leaseMs?: number | undefined;
}

export const receiverOptionsSchema: z.ZodObject = serviceOptions.extend({
  retentionMs: z.union([z.number().min(1), z.literal(Number.POSITIVE_INFINITY)]).optional(),
  leaseMs: z.number().min(100).max(3_600_000).optional(),
});
