import avsc from 'avsc';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createAvroCodec } from '../../../shared/schema-registry/avro/codec.ts';
import { createProtobufCodec } from '../../../shared/schema-registry/protobuf/codec.ts';
import { createValidationContext } from '../../../shared/schema-registry/validators.ts';
import { AVRO_SCHEMA, avroValue, PROTO_SCHEMA, protoValue } from './invoice.ts';

const encode = (codec, value) => Buffer.concat(codec.encode(value, createValidationContext('The value')));
const roundTrip = (writer, value, reader = writer) => reader.createDecoder(writer.source)(encode(writer, value));
const createRecordCodec = (fields, name = 'R') => createAvroCodec({ type: 'record', name, fields });
const createProto3Codec = (body, message = undefined, imports = undefined) =>
  createProtobufCodec(`syntax = "proto3"; ${body}`, message, imports);

function getValidationError(codec, value) {
  try {
    encode(codec, value);
  } catch (error) {
    return `${error.code} ${error.issues.map(({ path, message }) => `${path} ${message}`)}`;
  }
  return 'accepted';
}

const avro = createAvroCodec(AVRO_SCHEMA);
const protobuf = createProtobufCodec(PROTO_SCHEMA, 'Invoice');

describe.each([
  ['Avro', avro, avroValue],
  ['Protobuf', protobuf, protoValue],
])('%s', (_, codec, value) => {
  test('a value is unchanged by a round trip', async () => {
    expect(roundTrip(codec, value)).toStrictEqual(value);
    const text = fc.string({ unit: 'binary' });
    const line = fc.record({ sku: text, quantity: fc.integer() }, { noNullPrototype: true });
    const cents = fc.oneof(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.bigInt(-(2n ** 33n), 2n ** 33n));
    const tags = fc.dictionary(text, text, { noNullPrototype: true });
    const changes = fc.record({ id: text, cents, lines: fc.array(line), rate: fc.double(), tags });
    await fc.assert(
      fc.property(changes, (changed) => {
        expect(roundTrip(codec, { ...value, ...changed })).toEqual({ ...value, ...changed });
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  test.each([
    0,
    -1,
    2 ** 31,
    -(2 ** 32) - 1,
    2 ** 53 - 1,
    -(2 ** 53) + 1,
    '9223372036854775807',
    '-9223372036854775808',
  ])('a 64-bit integer may be given as %j', (cents) =>
    expect(roundTrip(codec, { ...value, cents }).cents).toBe(BigInt(cents)),
  );

  test.each([
    [{ cents: 2 ** 53 }, 'cents is beyond 2^53'],
    [{ cents: 2n ** 63n }, 'cents must be an integer'],
    [{ cents: 1.5 }, 'cents must be an integer'],
    [{ cents: '' }, 'cents must be an integer'],
    [{ cents: null }, 'cents must be an integer'],
    [{ cents: undefined }, 'cents is missing'],
    [{ cent: 1 }, 'cent is not a field of shop.Invoice'],
    [{ id: 7 }, 'id must be a string'],
    [{ id: '\ud800' }, 'id has an unpaired surrogate'],
    [{ status: 'LOST' }, 'status must be one of OPEN, PAID'],
    [{ lines: [{ sku: 'a', quantity: 2 ** 31 }] }, 'lines[0].quantity must be an integer'],
    [{ lines: [value.lines[0], { sku: 'a', quantity: 1, colour: 'red' }] }, 'lines[1].colour is not a field'],
    [{ lines: [null] }, 'lines[0] must be a plain object'],
    [{ tags: new Map([['a', 'b']]) }, 'tags must be a plain object'],
    [{ tags: { a: 1 } }, 'tags.a must be a string'],
    [{ seal: 'AQI=' }, 'seal must be a Buffer'],
  ])('%o is refused with its path', (change, expected) => {
    expect(getValidationError(codec, { ...value, ...change })).toContain(`invalid_value ${expected}`);
  });

  test('a value far above the size limit is refused during validation', () => {
    expect(
      getValidationError(codec, { ...value, lines: Array(100_000).fill({ sku: 'x'.repeat(100), quantity: 1 }) }),
    ).toBe('too_large ');
  });

  test('corrupt bytes throw or decode, and never hang', async () => {
    const [bytes, decode] = [encode(codec, value), codec.createDecoder(codec.source)];
    const corruptions = fc.tuple(
      fc.nat(bytes.length),
      fc.constantFrom('feffffff07', 'ffffffffffffffffff01', '01', '7f'),
    );
    const outcomes = (await fc.sample(corruptions, { seed: 1, numRuns: 400 })).map(([index, hex]) => {
      try {
        return typeof decode(
          Buffer.concat([bytes.subarray(0, index), Buffer.from(hex, 'hex'), bytes.subarray(index + 1)]),
        );
      } catch {
        return 'threw';
      }
    });
    expect(new Set(outcomes)).toEqual(new Set(['object', 'threw']));
    expect(() => decode(bytes.subarray(0, -1))).toThrow();
  });
});

describe('Avro only', () => {
  test('random values are encoded and decoded as avsc does', async () => {
    const innerRecord = {
      type: 'record',
      name: 'In',
      fields: [{ name: 'n', type: ['null', 'int', 'double', 'string'] }],
    };
    const types = [
      'boolean',
      'float',
      'bytes',
      { type: 'array', items: { type: 'map', values: innerRecord } },
      ['null', 'string'],
    ];
    const schema = { type: 'record', name: 'R', fields: types.map((type, i) => ({ name: `f${i}`, type })) };
    const [avscType, codec] = [avsc.Type.forSchema(schema), createAvroCodec(schema)];
    const unionValue = fc.oneof(
      fc.constant(null),
      fc.record({ int: fc.integer() }),
      fc.record({ double: fc.double() }),
    );
    const values = fc.record({
      f0: fc.boolean(),
      f1: fc.float(),
      f2: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
      f3: fc.array(fc.dictionary(fc.stringMatching(/^[a-z]*$/), fc.record({ n: unionValue }))),
      f4: fc.option(fc.string()),
    });
    for (const value of await fc.sample(values, { seed: 2, numRuns: 200 })) {
      expect(codec.createDecoder(codec.source)(avscType.toBuffer(value))).toEqual(value);
      expect(encode(codec, value)).toEqual(avscType.toBuffer(value));
    }
  });

  test('a record of an older or newer schema is resolved to the reader schema', () => {
    const createEnum = (symbols, overrides = {}) => ({ type: 'enum', name: 'Colour', symbols, ...overrides });
    const writer = createRecordCodec([
      { name: 'removed', type: { type: 'array', items: 'string' } },
      { name: 'n', type: 'int' },
      { name: 'old', type: 'string' },
      { name: 'colour', type: createEnum(['RED', 'TEAL']) },
    ]);
    const reader = createRecordCodec([
      { name: 'added', type: 'long', default: 7 },
      { name: 'n', type: ['null', 'long'] },
      { name: 'renamed', type: 'string', aliases: ['old'] },
      { name: 'colour', type: createEnum(['OTHER', 'RED'], { default: 'OTHER' }) },
    ]);
    const value = { removed: ['a', 'b'], n: 3, old: 'x', colour: 'TEAL' };
    expect(roundTrip(writer, value, reader)).toStrictEqual({ added: 7n, n: 3n, renamed: 'x', colour: 'OTHER' });
    expect(() => roundTrip(writer, value, createRecordCodec([{ name: 'n', type: 'string' }]))).toThrow(
      'R.n was written as int',
    );
    expect(() => roundTrip(writer, value, createRecordCodec([{ name: 'z', type: 'int' }]))).toThrow(
      'R.z was not written',
    );
    expect(() => roundTrip(writer, value, createRecordCodec([], 'Other'))).toThrow('was written as R');
  });

  test("a writer's schema may refer to others", () => {
    const money = { type: 'record', name: 'Money', namespace: 'shop', fields: [{ name: 'cents', type: 'long' }] };
    const text = JSON.stringify({ type: 'record', name: 'R', fields: [{ name: 'sum', type: 'shop.Money' }] });
    const references = [{ name: 'shop.Money', source: createAvroCodec(money).source }];
    const decode = createRecordCodec([{ name: 'sum', type: money }]).createDecoder({ text, references });
    expect(decode(Buffer.from([10]))).toEqual({ sum: { cents: 5n } });
  });

  test('a decimal is exact text, and is never rounded or rescaled', () => {
    const createMoneyCodec = (scale, type = { type: 'bytes' }) =>
      createRecordCodec([{ name: 'sum', type: { ...type, logicalType: 'decimal', precision: 6, scale } }]);
    for (const codec of [createMoneyCodec(2), createMoneyCodec(2, { type: 'fixed', name: 'F', size: 4 })]) {
      for (const sum of ['0.00', '1.27', '1.28', '-1.28', '-1.29', '-0.01', '9999.99', '-9999.99']) {
        expect(roundTrip(codec, { sum })).toEqual({ sum });
      }
      expect(roundTrip(codec, { sum: '12.300' })).toEqual({ sum: '12.30' });
      for (const sum of ['1.234', '10000', 1.2])
        expect(getValidationError(codec, { sum })).toContain('sum must be a decimal');
    }
    expect(() => roundTrip(createMoneyCodec(2), { sum: '1.00' }, createMoneyCodec(3))).toThrow('cannot read');
  });

  test('union branches of the same JavaScript type are tagged, and a cycle is refused', () => {
    const createEmptyRecord = (name) => ({ type: 'record', name, namespace: 'shop', fields: [] });
    const codec = createRecordCodec([
      { name: 'event', type: [createEmptyRecord('Paid'), createEmptyRecord('Refunded')] },
      { name: 'next', type: ['null', 'R'], default: null },
    ]);
    const value = { event: { 'shop.Refunded': {} }, next: { event: { 'shop.Paid': {} }, next: null } };
    expect(roundTrip(codec, value)).toEqual(value);
    expect(getValidationError(codec, { event: {} })).toContain('event must be an object whose one key names its type');
    expect(getValidationError(codec, Object.assign(value, { next: value }))).toContain('is circular');
  });

  test('a file with a byte order mark is read, and a broken one is refused', () => {
    expect(roundTrip(createAvroCodec(Buffer.from(`\ufeff${JSON.stringify(AVRO_SCHEMA)}\r\n`)), avroValue)).toEqual(
      avroValue,
    );
    expect(() => createRecordCodec([{ name: 'a', type: 'lung' }])).toThrow(/Avro schema is invalid: .*lung/);
  });
});

describe('Protobuf only', () => {
  test('oneofs, unsigned integers, floats and map keys are checked', () => {
    const codec = createProto3Codec(`message M {
      oneof by { string card = 1; string bank = 2; }
      optional uint64 n = 3; optional float f = 4; map<int64, bool> m = 5; }`);
    const value = { bank: '', n: 2n ** 64n - 1n, m: { '-9223372036854775808': true, 12345678: false } };
    expect(roundTrip(codec, value)).toEqual(value);
    expect(getValidationError(codec, { card: 'a', bank: 'b' })).toContain('bank cannot be set together with card');
    expect(getValidationError(codec, { n: -1 })).toContain('n must be an integer from 0');
    expect(getValidationError(codec, { f: 2 ** 24 + 1 })).toContain(
      'f exceeds the range or precision of a 32-bit float',
    );
    expect(getValidationError(codec, { m: { '01': true } })).toContain('m.01 must be an integer');
  });

  test('another message, or a field of another type, is never read as zeros', () => {
    const reader = createProto3Codec('message M { message In { int64 cents = 1; } In in = 1; string added = 2; }');
    const createWriter = (type) => createProto3Codec(`message M { message In { ${type} cents = 1; } In in = 1; }`);
    expect(roundTrip(createWriter('int32'), { in: { cents: -5 } }, reader)).toEqual({ in: { cents: -5n }, added: '' });
    expect(() => roundTrip(createWriter('string'), { in: { cents: '5' } }, reader)).toThrow(
      'written as string, not int64',
    );
    expect(() => roundTrip(createWriter('sint64'), { in: { cents: 5 } }, reader)).toThrow(
      'written as sint64, not int64',
    );
    const twoMessages = 'message A { message B {} } message C {}';
    expect(() => roundTrip(createProto3Codec(twoMessages, 'A.B'), {}, createProto3Codec(twoMessages, 'C'))).toThrow(
      'it holds a A.B, not a C',
    );
  });

  test('a field that has another type in an imported file is refused rather than misread', () => {
    const createCodec = (centsType) =>
      createProto3Codec('package p; import "money.proto"; message Invoice { Money sum = 1; }', undefined, {
        'money.proto': `syntax = "proto3"; package p; message Money { ${centsType} cents = 1; }`,
      });
    const decodeAs = (centsType) => roundTrip(createCodec('int32'), { sum: { cents: 4 } }, createCodec(centsType));
    expect(decodeAs('int64')).toEqual({ sum: { cents: 4n } });
    expect(() => decodeAs('sint32')).toThrow('field 1 of Money was written as int32');
  });

  test('a file needs its imports, and a choice of message', () => {
    const options =
      'import "google/protobuf/descriptor.proto"; extend google.protobuf.FieldOptions { bool pii = 50001; }';
    const body = 'package p; import "money.proto"; import "pii.proto"; message M { Money sum = 1 [(pii) = true]; }';
    const imports = {
      'money.proto': 'syntax = "proto3"; package p; message Money { int64 cents = 1; }',
      'pii.proto': `syntax = "proto3"; ${options}`,
    };
    expect(roundTrip(createProto3Codec(body, undefined, imports), { sum: { cents: 1 } })).toEqual({
      sum: { cents: 1n },
    });
    expect(() => createProto3Codec(body)).toThrow('it imports "money.proto"; pass its content in `imports`');
    expect(() => createProtobufCodec(PROTO_SCHEMA, undefined)).toThrow(
      '`message` must name one of shop.Line, shop.Invoice',
    );
  });
});
