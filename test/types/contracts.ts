import { defineCommand } from 'sagabox';
import { z } from 'zod';

const charge = defineCommand({
  participant: 'payment',
  name: 'charge',
  input: z.object({ cents: z.number() }),
  rejections: { declined: z.object({ reason: z.string() }) },
});

charge.rejection('declined', { reason: 'no funds' });
// @ts-expect-error: the code is not declared
charge.rejection('expired', { reason: 'no funds' });
// @ts-expect-error: the details do not fit the schema
charge.rejection('declined', { reason: 7 });
// @ts-expect-error: there is no such effect
defineCommand({ participant: 'payment', name: 'charge', input: z.string(), effect: 'maybe' });
