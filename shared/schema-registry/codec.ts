import { SagaboxError } from '../util/errors.ts';
import type { ValidationContext } from '../util/validation-context.ts';

/** The content of a schema file. */
export type SchemaFile = string | Uint8Array;

/** A schema's text, with that of each schema that it refers to. */
export interface SchemaSource {
  text: string;
  references: { name: string; source: SchemaSource }[];
}

/** Encodes and decodes the values of one schema. It makes no requests to a registry. */
export interface Codec {
  kind: 'AVRO' | 'PROTOBUF';
  contentType: string;
  source: SchemaSource;
  /** Validates `data`, and returns the bytes that follow the schema id. The next call may overwrite them. */
  encode(data: unknown, context: ValidationContext): Uint8Array[];
  /** Throws if `writerSchema` is invalid. The returned function throws if this schema cannot read `bytes`. */
  createDecoder(writerSchema: SchemaSource): (bytes: Buffer) => unknown;
}

export function createInvalidSchemaError(kind: string, reason: string, cause?: unknown): SagaboxError {
  return new SagaboxError('invalid_definition', `The ${kind} schema is invalid: ${reason}`, { cause });
}

/** Returns the text of `file`. `trim` also removes a byte order mark. */
export function decodeSchemaFile(file: SchemaFile): string {
  return Buffer.from(file).toString().trim();
}
