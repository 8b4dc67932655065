import * as fc from 'fast-check';
import kafkajs from 'kafkajs';
import { expect, test } from 'vitest';
import { getPartitionForKey } from '../../../../../shared/messaging/transport/kafka/partitioner.ts';

test("a key goes to the partition that Java's producer selects", async () => {
  const partitionMetadata = Array.from({ length: 97 }, (_, partitionId) => ({ partitionId, leader: 1 }));
  const javaPartitioner = kafkajs.Partitioners.DefaultPartitioner();
  await fc.assert(
    fc.property(fc.string({ unit: 'binary', maxLength: 30 }), (key) => {
      expect(getPartitionForKey(key, 97)).toBe(javaPartitioner({ topic: 't', partitionMetadata, message: { key } }));
    }),
    { seed: 1, numRuns: 500 },
  );
});
