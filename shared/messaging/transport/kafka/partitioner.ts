const MURMUR_MULTIPLIER = 0x5bd1e995;

/** Returns the partition that Java's producer (and so Debezium) selects: the murmur2 hash of `key` in UTF-8. */
export function getPartitionForKey(key: string, partitionCount: number): number {
  const bytes = Buffer.from(key);
  const tailLength = bytes.length & 3;
  const alignedLength = bytes.length - tailLength;
  let hash = 0x9747b28c ^ bytes.length;
  for (let index = 0; index < alignedLength; index += 4) {
    const word = Math.imul(bytes.readInt32LE(index), MURMUR_MULTIPLIER);
    hash = Math.imul(hash, MURMUR_MULTIPLIER) ^ Math.imul(word ^ (word >>> 24), MURMUR_MULTIPLIER);
  }
  if (tailLength > 0) hash = Math.imul(hash ^ bytes.readUIntLE(alignedLength, tailLength), MURMUR_MULTIPLIER);
  hash = Math.imul(hash ^ (hash >>> 13), MURMUR_MULTIPLIER);
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitionCount;
}
