import { formatError } from '../../util/errors.ts';
import { MAX_PAYLOAD_BYTES } from '../../util/limits.ts';
import { type Codec, createInvalidSchemaError, decodeSchemaFile } from '../codec.ts';
import { createAvroDecoder } from './decoder.ts';
import { type AvroType, getKind, parseAvroSchema } from './types.ts';
import { createAvroValidator } from './validate.ts';

/** The content of an `.avsc` file, parsed or not. */
export type AvroSchema = string | Uint8Array | object;

/** Reused for each `encode`, because avsc's `toBuffer` encodes any value above a kilobyte twice. */
const scratchBuffer = Buffer.alloc(MAX_PAYLOAD_BYTES);

export function createAvroCodec(schema: AvroSchema): Codec {
  const text =
    typeof schema === 'string' || schema instanceof Uint8Array ? decodeSchemaFile(schema) : JSON.stringify(schema);
  const source = { text, references: [] };
  let type: AvroType;
  try {
    type = parseAvroSchema(source);
  } catch (error) {
    throw createInvalidSchemaError('Avro', formatError(error), error);
  }
  // Confluent's serializers write top-level `bytes` without a length prefix, while other clients write one.
  if (getKind(type) === 'bytes')
    throw createInvalidSchemaError('Avro', 'clients encode a top-level `bytes` type differently; wrap it in a record.');
  const validate = createAvroValidator(type);
  return {
    kind: 'AVRO',
    contentType: 'application/avro',
    source,
    encode(data, context) {
      const end = type.encode(validate(data, context), scratchBuffer);
      if (end < 0) throw context.createTooLargeError();
      return [scratchBuffer.subarray(0, end)];
    },
    createDecoder: (writerSchema) => createAvroDecoder(parseAvroSchema(writerSchema), type),
  };
}
