import type { StandardJSONSchemaV1 } from '@standard-schema/spec';
import type { z } from 'zod';
import type { Json } from '../../shared/util/json.ts';
import type { Schema } from '../../shared/util/validation.ts';

type JsonSchema = z.core.JSONSchema.JSONSchema;

const MAX_SAMPLES = 16;
const SAMPLES_BY_FORMAT: Record<string, string> = {
  email: 'sample@example.com',
  uri: 'https://example.com/',
  uuid: '00000000-0000-4000-8000-000000000000',
  date: '2030-01-01',
  'date-time': '2030-01-01T00:00:00Z',
};

/** Returns small values that pass `schema` and cover each choice of its enums, unions and booleans. May be empty. */
export function generateSamples(schema: Schema): (Json | undefined)[] {
  const isValid = (value: unknown): boolean => isAcceptedBy(schema, value);
  const samples = generateValues(toJsonSchema(schema)).filter(isValid).slice(0, MAX_SAMPLES);
  return samples.length > 0 ? samples : [{}, undefined].filter(isValid).slice(0, 1);
}

export function isAcceptedBy(schema: Schema, value: unknown): boolean {
  const result = schema['~standard'].validate(value);
  return !(result instanceof Promise) && !result.issues;
}

function toJsonSchema(schema: Schema): JsonSchema {
  try {
    const { jsonSchema: converter } = schema['~standard'] as unknown as StandardJSONSchemaV1.Props;
    return converter.input({ target: 'draft-2020-12' });
  } catch {
    // The library offers no JSON Schema, or this schema has none.
    return {};
  }
}

function generateValues(node: JsonSchema | boolean | undefined): Json[] {
  if (typeof node !== 'object') return [];
  if (node.const !== undefined) return [node.const];
  if (node.enum) return node.enum;
  const choices =
    node.anyOf ?? node.oneOf ?? (Array.isArray(node.type) && node.type.map((type) => ({ ...node, type })));
  if (choices) return choices.flatMap(generateValues);
  switch (node.type) {
    case 'null':
      return [null];
    case 'boolean':
      return [true, false];
    case 'string':
      return [
        SAMPLES_BY_FORMAT[node.format ?? ''] ?? 'sample'.padEnd(node.minLength ?? 0, 'x').slice(0, node.maxLength),
      ];
    case 'integer':
    case 'number':
      return [
        Math.min(Math.max(1, node.minimum ?? 1, Number(node.exclusiveMinimum ?? 0) + 1), node.maximum ?? Infinity),
      ];
    case 'array':
      return generateValues(node.items as JsonSchema).map((item) => Array<Json>(node.minItems || 1).fill(item));
    case 'object': {
      const fields = (node.required ?? []).map((key) => [key, generateValues(node.properties?.[key])] as const);
      const baseObject = Object.fromEntries(fields.map(([key, values]) => [key, values[0] ?? null]));
      return [
        baseObject,
        ...fields.flatMap(([key, values]) => values.slice(1).map((value) => ({ ...baseObject, [key]: value }))),
      ];
    }
    default:
      return [];
  }
}
