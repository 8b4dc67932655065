// The protocol's `Bind` message. pg-protocol's serializer copies each parameter up to three times, into buffers that
// it grows. With payloads of 100 KB, those buffers add about 20 MB to the peak memory of the process.

export type Parameter = string | Buffer | null;

/** A smaller buffer is copied faster than it is written separately. */
export const MIN_UNCOPIED_BYTES: number = 16 * 1024;

const MESSAGE_TYPE = 'B';
const FORMAT = { text: 0, binary: 1 } as const;
const NULL_LENGTH = -1;

const isUncopied = (parameter: Parameter): boolean =>
  parameter instanceof Buffer && parameter.length >= MIN_UNCOPIED_BYTES;

/**
 * Binds `parameters` of the prepared `statement` to the unnamed portal, with results as text. Returns the message in
 * chunks. A large buffer is a chunk itself, so it must not be modified until the message is sent.
 */
export function serializeBind(statement: string, parameters: readonly Parameter[]): Buffer[] {
  // The type, the length, the terminators of two names and three counts.
  let copiedBytes = 13 + Buffer.byteLength(statement) + 6 * parameters.length;
  let uncopiedBytes = 0;
  for (const parameter of parameters) {
    if (parameter === null) continue;
    if (isUncopied(parameter)) uncopiedBytes += parameter.length;
    else copiedBytes += Buffer.byteLength(parameter);
  }
  const buffer = Buffer.allocUnsafe(copiedBytes);
  let offset = buffer.writeInt32BE(copiedBytes + uncopiedBytes - 1, buffer.write(MESSAGE_TYPE));
  offset += buffer.write(`\0${statement}\0`, offset);
  offset = buffer.writeUInt16BE(parameters.length, offset);
  for (const parameter of parameters) {
    offset = buffer.writeUInt16BE(parameter instanceof Buffer ? FORMAT.binary : FORMAT.text, offset);
  }
  offset = buffer.writeUInt16BE(parameters.length, offset);
  const chunks: Buffer[] = [];
  let chunkStart = 0;
  for (const parameter of parameters) {
    if (parameter === null) {
      offset = buffer.writeInt32BE(NULL_LENGTH, offset);
    } else if (isUncopied(parameter)) {
      offset = buffer.writeInt32BE(parameter.length, offset);
      chunks.push(buffer.subarray(chunkStart, offset), parameter as Buffer);
      chunkStart = offset;
    } else {
      const length = writeParameter(buffer, parameter, offset + 4);
      offset = buffer.writeInt32BE(length, offset) + length;
    }
  }
  // No result formats, which selects text.
  buffer.writeUInt16BE(0, offset);
  chunks.push(chunkStart === 0 ? buffer : buffer.subarray(chunkStart));
  return chunks;
}

function writeParameter(target: Buffer, parameter: string | Buffer, offset: number): number {
  return typeof parameter === 'string' ? target.write(parameter, offset) : parameter.copy(target, offset);
}

/** Concatenates `chunks`, unless one of them is too large to be worth copying. */
export function joinSmallChunks(chunks: Buffer[]): Buffer[] {
  return chunks.some(isUncopied) ? chunks : [Buffer.concat(chunks)];
}
