import snappy from 'snappyjs';
import { expect, test } from 'vitest';
import { readBatches } from '../../../../../../shared/messaging/transport/kafka/client/batch-reader.ts';
import { FIELD_OFFSET, writeBatch } from '../../../../../../shared/messaging/transport/kafka/client/batch-writer.ts';
import { decompress } from '../../../../../../shared/messaging/transport/kafka/client/compression.ts';
import { crc32c } from '../../../../../../shared/messaging/transport/kafka/client/kafkajs.ts';
import { toMessage } from '../../../../../../shared/messaging/transport/kafka/envelope.ts';
import { createTestMessage } from '../harness.ts';

test('a null header, which Debezium writes for a null column, is absent', () => {
  const { bytes } = writeBatch([createTestMessage({ causationId: '' })], 0, 1, 1000, 0);
  // The batch ends with that header's length: 0. The byte 1 is the zigzag encoding of -1, which means null.
  bytes[bytes.length - 1] = 1;
  bytes.writeUInt32BE(crc32c(bytes.subarray(FIELD_OFFSET.attributes)) >>> 0, FIELD_OFFSET.crc);
  const [record] = readBatches({ batches: bytes, aborted: [] }, 0, 1000).records;
  expect(toMessage('events', 0, record)).toMatchObject({ type: 'Tested', causationId: undefined });
});

test('a batch with a flipped bit is not delivered', () => {
  const { bytes } = writeBatch([createTestMessage({ payload: Buffer.from('{"cents":100}') })], 0, 1, 1000, 0);
  bytes[bytes.indexOf('100')] ^= 8;
  expect(() => readBatches({ batches: bytes, aborted: [] }, 0, 1000)).toThrow(/checksum/);
});

test("snappy without Java's framing is read too", () => {
  expect(`${decompress(2, snappy.compress(Buffer.from('abababababab')))}`).toBe('abababababab');
});

test('a header value is not confused with a similar value in the previous record', () => {
  // In UTF-8, "é" has the bytes that are the code units of "Ã©".
  const types = ['Ã©', 'é', 'é', 'ab', 'ab', 'ac', 'a', 'abc'];
  const messages = types.map((type) => createTestMessage({ type }));
  const { bytes } = writeBatch(messages, 0, messages.length, 1e6, 0);
  const { records } = readBatches({ batches: bytes, aborted: [] }, 0, 1e6);
  expect(records.map((record) => toMessage('t', 0, record).type)).toEqual(types);
});
