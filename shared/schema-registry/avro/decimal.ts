import type { Validator } from '../../util/validation-context.ts';
import type { DecimalType } from './types.ts';

/** Converts text such as "12.30" to the big-endian two's complement of its unscaled value. It never rounds. */
export function createDecimalValidator({ precision, scale }: DecimalType, size?: number): Validator<Buffer> {
  const limit = 10n ** BigInt(precision);
  const errorMessage = `must be a decimal in a string, with up to ${precision - scale} digits before the point and ${scale} after`;
  return (value, context) => {
    const match = typeof value === 'string' ? /^([+-]?\d{1,1000})(?:\.(\d{1,1000}))?$/.exec(value) : null;
    const [, integerPart, fraction = ''] = match ?? context.fail(errorMessage);
    const unscaled = BigInt(integerPart + fraction.slice(0, scale).padEnd(scale, '0'));
    if (/[1-9]/.test(fraction.slice(scale)) || unscaled >= limit || unscaled <= -limit) context.fail(errorMessage);
    const minLength = ((unscaled < 0n ? ~unscaled : unscaled).toString(2).length >> 3) + 1;
    const length = size ?? minLength;
    if (minLength > length) context.fail(`does not fit ${length} bytes`);
    const hex = BigInt.asUintN(8 * length, unscaled).toString(16);
    return Buffer.from(hex.padStart(2 * length, '0'), 'hex');
  };
}

export function formatDecimal(bytes: Buffer, scale: number): string {
  const unscaled = BigInt.asIntN(8 * bytes.length, BigInt(`0x0${bytes.toString('hex')}`));
  const digits = (unscaled < 0n ? -unscaled : unscaled).toString().padStart(scale + 1, '0');
  const pointIndex = digits.length - scale;
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, pointIndex)}${scale ? '.' : ''}${digits.slice(pointIndex)}`;
}
