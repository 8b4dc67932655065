import { gunzipSync, zstdDecompressSync } from 'node:zlib';
// @ts-expect-error: untyped
import lz4 from 'lz4js';
// @ts-expect-error: untyped
import snappy from 'snappyjs';

/** Kafka limits only the compressed size of a batch, so without this limit a small batch could exhaust memory. */
const MAX_DECOMPRESSED_BYTES = 32 * 1024 * 1024;
const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;

/** Java writes snappy as framed blocks, and librdkafka as one unframed block. Kafka accepts both. */
function decompressSnappy(bytes: Buffer): Uint8Array {
  if (!XERIAL_MAGIC.equals(bytes.subarray(0, XERIAL_MAGIC.length)))
    return snappy.uncompress(bytes, MAX_DECOMPRESSED_BYTES);
  const blocks: Buffer[] = [];
  for (let position = XERIAL_HEADER_BYTES, remainingBytes = MAX_DECOMPRESSED_BYTES; position < bytes.length;) {
    const end = position + 4 + bytes.readUInt32BE(position);
    const block: Buffer = snappy.uncompress(bytes.subarray(position + 4, end), remainingBytes);
    blocks.push(block);
    remainingBytes -= block.length;
    position = end;
  }
  return Buffer.concat(blocks);
}

function decompressLz4(bytes: Buffer): Uint8Array {
  if (lz4.decompressBound(bytes) > MAX_DECOMPRESSED_BYTES)
    throw new RangeError(`The lz4 frame exceeds ${MAX_DECOMPRESSED_BYTES} bytes`);
  return lz4.decompress(bytes);
}

/** Indexed by the codec id in a batch's attributes. Id 0 means no compression. */
const DECOMPRESSORS: ((bytes: Buffer) => Uint8Array)[] = [
  (bytes) => bytes,
  (bytes) => gunzipSync(bytes, { maxOutputLength: MAX_DECOMPRESSED_BYTES }),
  decompressSnappy,
  decompressLz4,
  (bytes) => zstdDecompressSync(bytes, { maxOutputLength: MAX_DECOMPRESSED_BYTES }),
];

/** Returns `undefined` if the output would exceed `MAX_DECOMPRESSED_BYTES`, or if `bytes` is invalid for the codec. */
export function decompress(codecId: number, bytes: Buffer): Buffer | undefined {
  try {
    const output = DECOMPRESSORS[codecId]?.(bytes);
    return output && Buffer.from(output.buffer, output.byteOffset, output.byteLength);
  } catch {
    return undefined;
  }
}
