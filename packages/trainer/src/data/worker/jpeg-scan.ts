// Counts the blocks in the Huffman-coded data of a baseline JPEG, without decoding them. A JPEG has
// no checksum, so a wrong count is the only sign of damage. libjpeg reports it, but
// `@napi-rs/image` does not.

/**
 * Looks up a Huffman code by the next 16 bits of data. A code's entry has two bytes. The low one is
 * the number of bits in the code and its value. The high one is the number of the block's
 * coefficients that they cover.
 */
export interface HuffmanTable {
  /**
   * The entries of codes of up to `SHORT_BITS`, indexed by that many bits. 0 means no such code.
   */
  readonly short: Uint16Array;
  /**
   * The longer codes in rising order. The match is the first whose `limit` is above the 16 bits.
   */
  readonly long: readonly { limit: number; entry: number }[];
}

/** What a scan should hold. */
export interface ScanLayout {
  /** The number of minimum coded units (MCUs): the tiles of the picture, of a few blocks each. */
  readonly units: number;
  /** The tables of each block in a unit. */
  readonly blocks: readonly { dc: HuffmanTable; ac: HuffmanTable }[];
  /** The units between two restart markers, or 0 if the file has no such markers. */
  readonly restartInterval: number;
}

const COEFFICIENTS = 64;
const SHORT_BITS = 10;
const SIXTEEN_ZEROS = 0xf0;
const END_OF_IMAGE = 0xd9;
const FIRST_RESTART = 0xd0;
const RESTART_MARKERS = 8;

/** The coded data of one restart interval, with its byte stuffing removed. */
let scratch = new Uint8Array();

/** @param counts How many codes have each length, from 1 to 16. */
export function huffmanTable(counts: Uint8Array, symbols: Uint8Array, isDc: boolean): HuffmanTable {
  const short = new Uint16Array(2 ** SHORT_BITS);
  const long: { limit: number; entry: number }[] = [];
  for (let length = 1, index = 0, start = 0; length <= 16; length++) {
    for (let count = counts[length - 1]; count > 0; count--) {
      const symbol = symbols[index++];
      const [zeros, valueBits] = [symbol >> 4, symbol & 15];
      const endsBlock = !isDc && valueBits === 0 && symbol !== SIXTEEN_ZEROS;
      const entry = ((endsBlock ? COEFFICIENTS : zeros + 1) << 8) | (length + valueBits);
      const limit = start + (1 << (16 - length));
      if (length > SHORT_BITS) long.push({ limit, entry });
      else short.fill(entry, start >> (16 - SHORT_BITS), limit >> (16 - SHORT_BITS));
      start = limit;
    }
  }
  return { short, long };
}

/** Whether the data after a scan's header has exactly the blocks and markers of the layout. */
export function isCompleteScan(rest: Uint8Array, layout: ScanLayout): boolean {
  const { units, blocks } = layout;
  const interval = layout.restartInterval || units;
  for (let done = 0, at = 0; done < units; done += interval) {
    const { length, end } = unstuffToScratch(rest, at);
    const isLast = done + interval >= units;
    const marker = isLast ? END_OF_IMAGE : FIRST_RESTART + ((done / interval) % RESTART_MARKERS);
    if (rest[end + 1] !== marker) return false;
    if (!scratchHolds(length, Math.min(interval, units - done), blocks)) return false;
    at = end + 2;
  }
  return true;
}

/** Whether `units` units take up the first `length` bytes of `scratch`, no more and no fewer. */
function scratchHolds(length: number, units: number, blocks: ScanLayout['blocks']): boolean {
  const data = new DataView(scratch.buffer);
  let bit = 0;
  for (let unit = 0; unit < units; unit++) {
    for (const { dc, ac } of blocks) {
      let entry = entryAt(data, bit, dc);
      bit += entry & 255;
      for (let covered = 1; entry !== 0 && covered < COEFFICIENTS; covered += entry >> 8) {
        entry = entryAt(data, bit, ac);
        bit += entry & 255;
      }
      if (entry === 0 || bit > 8 * length) return false;
    }
  }
  return (bit + 7) >> 3 === length;
}

/** The entry of the code that starts at a bit, or 0 if no code starts there. */
function entryAt(data: DataView, bit: number, { short, long }: HuffmanTable): number {
  const next = data.getInt32(bit >> 3) << (bit & 7);
  const entry = short[next >>> (32 - SHORT_BITS)];
  if (entry !== 0) return entry;
  for (const code of long) if (next >>> 16 < code.limit) return code.entry;
  return 0;
}

/**
 * Copies the coded data up to the next marker into `scratch`, without the zero that is stuffed
 * after each 0xff. Returns the length of the copy, and the marker's position.
 */
function unstuffToScratch(rest: Uint8Array, start: number): { length: number; end: number } {
  // A damaged block may be read to its end before the data is seen to have run out.
  const size = rest.length + 4 * (COEFFICIENTS + 1);
  if (scratch.length < size) scratch = new Uint8Array(2 * size);
  const data = scratch;
  let length = 0;
  let end = start;
  for (; end < rest.length; end++) {
    const byte = rest[end];
    if (byte === 0xff) {
      if (rest[end + 1] !== 0) break;
      end++;
    }
    data[length++] = byte;
  }
  return { length, end };
}
