// Each validator checks that a value matches a schema type exactly, and converts it to the form that avsc or protobufjs
// encodes. Those libraries would otherwise drop unknown fields, overflow integers and encode a wrong type as zero.
import { MAX_PAYLOAD_BYTES } from '../util/limits.ts';
import { ValidationContext, type Validator } from '../util/validation-context.ts';

type FieldValues = Record<string, unknown>;

/** The size estimate only ends the validation of a far too large value early. The limit applies to the encoded size. */
export function createValidationContext(label: string): ValidationContext {
  return new ValidationContext(label, MAX_PAYLOAD_BYTES, { abortAtBytes: 4 * MAX_PAYLOAD_BYTES });
}

export const validateBoolean: Validator<boolean> = (value, context) =>
  typeof value === 'boolean' ? value : context.fail('must be true or false');

export const validateString: Validator<string> = (value, context) => {
  if (typeof value !== 'string') return context.fail('must be a string');
  context.addSize(value.length);
  return /\p{Surrogate}/u.test(value) ? context.fail('has an unpaired surrogate, which UTF-8 cannot encode') : value;
};

export const validateBytes: Validator<Buffer> = (value, context) => {
  if (!(value instanceof Uint8Array)) return context.fail('must be a Buffer or Uint8Array');
  context.addSize(value.length);
  return Buffer.from(value.buffer, value.byteOffset, value.length);
};

export const validateDouble: Validator<number> = (value, context) =>
  typeof value === 'number' ? value : context.fail('must be a number');

/** A fraction may be rounded to 32 bits, but an integer must be exact, and a finite number must stay finite. */
export const validateFloat: Validator<number> = (value, context) => {
  const number = validateDouble(value, context);
  const rounded = Math.fround(number);
  const isValid = Number.isSafeInteger(number)
    ? rounded === number
    : Number.isFinite(rounded) === Number.isFinite(number);
  return isValid ? number : context.fail('exceeds the range or precision of a 32-bit float');
};

function createInt32Validator(min: number, max: number): Validator<number> {
  return (value, context) => {
    const number = (typeof value === 'bigint' ? Number(value) : value) as number;
    if (Number.isInteger(number) && number >= min && number <= max) return number;
    return context.fail(`must be an integer from ${min} to ${max}`);
  };
}

function createInt64Validator(min: bigint, max: bigint): Validator<number | bigint> {
  const minSafeValue = Math.max(Number(min), Number.MIN_SAFE_INTEGER);
  return (value, context) => {
    if (Number.isSafeInteger(value)) {
      if ((value as number) >= minSafeValue) return value as number;
    } else if (Number.isInteger(value)) {
      context.fail('is beyond 2^53 - 1, where numbers lose digits; use a BigInt or a string');
    } else if (typeof value === 'bigint' || (typeof value === 'string' && /^-?\d{1,20}$/.test(value))) {
      const integer = BigInt(value);
      if (integer >= min && integer <= max) return integer;
    }
    return context.fail(`must be an integer from ${min} to ${max}`);
  };
}

export const validateInt32: Validator<number> = createInt32Validator(-(2 ** 31), 2 ** 31 - 1);
export const validateUint32: Validator<number> = createInt32Validator(0, 2 ** 32 - 1);
export const validateInt64: Validator<number | bigint> = createInt64Validator(-(2n ** 63n), 2n ** 63n - 1n);
export const validateUint64: Validator<number | bigint> = createInt64Validator(0n, 2n ** 64n - 1n);

export function createEnumValidator<T>(choices: ReadonlyMap<unknown, T>): Validator<T> {
  const names = [...choices.keys()];
  const nameList = `${names.slice(0, 20).join(', ')}${names.length > 20 ? ', …' : ''}`;
  return (value, context) => choices.get(value) ?? context.fail(`must be one of ${nameList}`);
}

export function createArrayValidator(validateItem: Validator): Validator<unknown[]> {
  return (value, context) => {
    if (!Array.isArray(value)) return context.fail('must be an array');
    const items = [];
    for (let i = 0; i < value.length; i++) items.push(context.visit(i, value[i], validateItem));
    return items;
  };
}

export function createMapValidator(validateKey: Validator, validateItem: Validator): Validator<object> {
  return (value, context) => {
    const input = validateObject(value, context);
    const entries: FieldValues = Object.create(null);
    for (const name of Object.keys(input)) {
      if (input[name] === undefined) continue;
      context.visit(name, name, validateKey);
      entries[name] = context.visit(name, input[name], validateItem);
    }
    return entries;
  };
}

export interface RecordField {
  name: string;
  validate: Validator;
  /** The error message if the field is absent. `undefined` for an optional field. */
  missingError: string | undefined;
}

/** The caller may add to `fields` after this call, which allows recursive types. */
export function createRecordValidator(typeName: string, fields: Map<string, RecordField>): Validator<FieldValues> {
  return (value, context) => {
    const input = validateObject(value, context);
    for (const name in input) {
      if (!fields.has(name) && input[name] !== undefined) context.fail(`is not a field of ${typeName}`, name);
    }
    const output: FieldValues = {};
    for (const { name, validate, missingError } of fields.values()) {
      // An absent field named `constructor` must not resolve to the inherited property.
      const field = Object.hasOwn(input, name) ? input[name] : undefined;
      if (field === undefined && missingError) context.fail(missingError, name);
      output[name] = field === undefined ? undefined : context.visit(name, field, validate);
    }
    return output;
  };
}

/** Rejects a Map or a Date, which has no own properties and would be encoded as an empty object. */
const validateObject: Validator<FieldValues> = (value, context) =>
  Object.prototype.toString.call(value) === '[object Object]'
    ? (value as FieldValues)
    : context.fail('must be a plain object');
