const POWERS_OF_TEN = Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`));

/** The shortest number that reads back as the same 32-bit float: 0.31 for 0.3100000023841858. */
export function shortestFloat32(value: number): number {
  if (Math.fround(value) !== value || Number.isInteger(value) || !Number.isFinite(value))
    return value;
  const exponent = Math.floor(Math.log10(Math.abs(value)));
  for (let digits = 6; digits <= 9; digits++) {
    const short = round(value, digits, digits - 1 - exponent);
    if (Math.fround(short) === value) return short;
  }
  return value;
}

/**
 * Powers of ten up to 10²² are exact, so in that range arithmetic matches `toPrecision` and is much
 * faster.
 */
function round(value: number, digits: number, decimals: number): number {
  const power = POWERS_OF_TEN[decimals];
  return power ? Math.round(value * power) / power : Number(value.toPrecision(digits));
}
