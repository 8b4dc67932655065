const LINE_RECORD = {
  type: 'record',
  name: 'Line',
  fields: [
    { name: 'sku', type: 'string' },
    { name: 'quantity', type: 'int' },
  ],
};

export const AVRO_SCHEMA = {
  type: 'record',
  name: 'Invoice',
  namespace: 'shop',
  fields: [
    { name: 'id', type: 'string' },
    { name: 'cents', type: 'long' },
    { name: 'status', type: { type: 'enum', name: 'Status', symbols: ['OPEN', 'PAID'] } },
    { name: 'lines', type: { type: 'array', items: LINE_RECORD } },
    { name: 'tags', type: { type: 'map', values: 'string' } },
    { name: 'rate', type: 'double' },
    { name: 'seal', type: 'bytes' },
    { name: 'note', type: ['null', 'string'], default: null },
    { name: 'tax', type: { type: 'bytes', logicalType: 'decimal', precision: 10, scale: 2 } },
    { name: 'due', type: { type: 'long', logicalType: 'timestamp-millis' } },
  ],
};

export const PROTO_SCHEMA = `syntax = "proto3";
package shop;
import "google/protobuf/timestamp.proto";

message Line {
  string sku = 1;
  int32 quantity = 2;
}

message Invoice {
  enum Status {
    OPEN = 0;
    PAID = 1;
  }
  string id = 1;
  int64 cents = 2;
  Status status = 3;
  repeated Line lines = 4;
  map<string, string> tags = 5;
  double rate = 6;
  bytes seal = 7;
  string billing_note = 8;
  google.protobuf.Timestamp due = 9;
}
`;

const commonFields = {
  id: 'Zoë 🧾',
  cents: 2n ** 63n - 1n,
  status: 'PAID',
  lines: [{ sku: 'mug', quantity: -2 }],
  tags: { channel: 'web' },
  rate: 0.1,
  seal: Buffer.from([1, 2, 255]),
};

export const avroValue = { ...commonFields, note: 'thanks', tax: '-12.30', due: 1_767_225_600_000n };
export const protoValue = { ...commonFields, billing_note: 'thanks', due: { seconds: 1_767_225_600n, nanos: 5 } };
