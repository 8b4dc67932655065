export type { AvroSchema } from './avro/codec.ts';
export type { RegistryOptions } from './client.ts';
export {
  type ProtobufOptions,
  type SchemaFormat,
  type SchemaOptions,
  type SchemaRegistry,
  schemaRegistry,
} from './registry.ts';
