// Submits input that far exceeds each limit, and prints the error codes. The test limits this process's heap.

import { gzipSync } from 'node:zlib';
import pg from 'pg';
import { localTransport } from 'sagabox';
import { decompress } from '../../../shared/messaging/transport/kafka/client/compression.ts';
import { createAllServices, jobSaga, migrateServices } from './services.ts';

const pool = new pg.Pool({ connectionString: process.argv[2] });
const { orchestrator, outbox, store } = createAllServices(() => ({ pool, transport: localTransport() }));
const nestValue = (depth, wrap) => Array.from({ length: depth }).reduce(wrap, 0);
const circular = {};
circular.self = circular;

// Each value is small in memory, but its serialization would take gigabytes or overflow the stack.
const OVERSIZED_VALUES = {
  deep: nestValue(100_000, (inner) => [inner]),
  doubling: nestValue(60, (inner) => [inner, inner]),
  long: Array(100_000).fill('x'.repeat(100_000)),
  circular,
};
await migrateServices({ orchestrator, outbox, store });
const tx = await pool.connect();
await tx.query('begin');
const OPERATIONS = {
  startSaga: (extra) => orchestrator.startSaga(jobSaga, { id: 'a', input: { id: 'a', extra } }),
  publish: (data) => outbox.publish(tx, { topic: 'news', key: 'a', type: 'Published', data }),
  append: (data) => store.append(tx, 'a', [{ type: 'Appended', data }], { expectedVersion: 0 }),
};
const errorCodes = {};
for (const [operation, submitValue] of Object.entries(OPERATIONS)) {
  errorCodes[operation] = {};
  for (const [name, value] of Object.entries(OVERSIZED_VALUES))
    errorCodes[operation][name] = await submitValue(value).catch(({ code }) => code);
}
tx.release(true);
await pool.end();

// Each payload decompresses to 1 GB: gzip members of 1 MB, and snappy blocks that each declare 16 MB.
const snappyBlock = Buffer.from([0, 0, 0, 4, 0x80, 0x80, 0x80, 0x08]);
const decompressionResults = [
  decompress(1, Buffer.concat(Array(1024).fill(gzipSync(Buffer.alloc(2 ** 20))))),
  decompress(
    2,
    Buffer.concat([Buffer.from('\x82SNAPPY\0\0\0\0\x01\0\0\0\x01', 'latin1'), ...Array(64).fill(snappyBlock)]),
  ),
].map((decompressed) => decompressed?.length ?? 'refused');
console.log(JSON.stringify({ errorCodes, decompressionResults, peakMb: process.resourceUsage().maxRSS / 1024 }));
