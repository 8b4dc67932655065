import type { Validator } from '../../util/validation-context.ts';
import * as validators from '../validators.ts';
import { createDecimalValidator } from './decimal.ts';
import { type AvroType, getDecimalType, getJsType, getKind, getLogicalType, isTaggedUnion } from './types.ts';

const SCALAR_VALIDATORS: Record<string, Validator> = {
  null: (value, context) => (value === null ? null : context.fail('must be null')),
  boolean: validators.validateBoolean,
  int: validators.validateInt32,
  float: validators.validateFloat,
  double: validators.validateDouble,
  string: validators.validateString,
  bytes: validators.validateBytes,
};
const TICKS_PER_MS: Record<string, bigint> = { 'timestamp-millis': 1n, 'timestamp-micros': 1000n };

/** The validators of the records visited so far, which allows recursive types. */
type ValidatorCache = Map<AvroType, Validator>;

/** The validator returns the value for avsc to encode, in which every union names its branch. */
export function createAvroValidator(type: AvroType, cache: ValidatorCache = new Map()): Validator {
  const decimalType = getDecimalType(type);
  if (decimalType) return createDecimalValidator(decimalType, type.size);
  switch (getKind(type)) {
    case 'long':
      return createLongValidator(TICKS_PER_MS[getLogicalType(type)?.logicalType ?? '']);
    case 'enum':
      return validators.createEnumValidator(new Map(type.symbols.map((symbol) => [symbol, symbol])));
    case 'fixed':
      return (value, context) => {
        const bytes = validators.validateBytes(value, context);
        return bytes.length === type.size ? bytes : context.fail(`must be exactly ${type.size} bytes`);
      };
    case 'array':
      return validators.createArrayValidator(createAvroValidator(type.itemsType, cache));
    case 'map':
      return validators.createMapValidator(validators.validateString, createAvroValidator(type.valuesType, cache));
    case 'union':
      return createUnionValidator(type, cache);
    case 'record':
      return cache.get(type) ?? createAvroRecordValidator(type, cache);
    default:
      return SCALAR_VALIDATORS[getKind(type)] as Validator;
  }
}

function createLongValidator(ticksPerMs: bigint | undefined): Validator {
  if (!ticksPerMs) return validators.validateInt64;
  return (value, context) => {
    if (!(value instanceof Date)) return validators.validateInt64(value, context);
    return Number.isNaN(value.getTime()) ? context.fail('is an invalid Date') : BigInt(value.getTime()) * ticksPerMs;
  };
}

function createAvroRecordValidator(type: AvroType, cache: ValidatorCache): Validator {
  const fields = new Map<string, validators.RecordField>();
  const validator = validators.createRecordValidator(type.branchName, fields);
  cache.set(type, validator);
  for (const field of type.fields) {
    const missingError = field.defaultValue() === undefined ? 'is missing, and has no default' : undefined;
    fields.set(field.name, { name: field.name, validate: createAvroValidator(field.type, cache), missingError });
  }
  return validator;
}

function createUnionValidator(type: AvroType, cache: ValidatorCache): Validator {
  const isTagged = isTaggedUnion(type);
  const branches = new Map(
    type.types.map((branch) => [
      isTagged ? branch.branchName : getJsType(branch),
      { name: branch.branchName, validate: createAvroValidator(branch, cache) },
    ]),
  );
  const branchNames = type.types.map(({ branchName }) => branchName).join(', ');
  return (value, context) => {
    if (value === null && branches.has('null')) return null;
    if (!isTagged) {
      // A long may be given as a string.
      const branch = branches.get(getValueJsType(value)) ?? (typeof value === 'string' && branches.get('number'));
      if (!branch) return context.fail(`must be one of the types ${branchNames}`);
      return { [branch.name]: branch.validate(value, context) };
    }
    const [entry, ...otherEntries] = getValueJsType(value) === 'object' ? Object.entries(value as object) : [];
    const branch = entry && otherEntries.length === 0 && entry[0] !== 'null' && branches.get(entry[0]);
    if (!branch) return context.fail(`must be an object whose one key names its type, out of ${branchNames}`);
    return { [branch.name]: context.visit(branch.name, entry[1], branch.validate) };
  };
}

function getValueJsType(value: unknown): string {
  if (value === null) return 'null';
  if (typeof value === 'bigint' || value instanceof Date) return 'number';
  if (value instanceof Uint8Array) return 'bytes';
  return Array.isArray(value) ? 'array' : typeof value;
}
