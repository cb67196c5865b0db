import { constants, crc32, deflateSync } from 'node:zlib';
import { PNG } from 'pngjs';
import type { Raster } from './raster.js';

const SIGNATURE = Buffer.from('\x89PNG\r\n\x1a\n', 'latin1');
/** PNG's colour type for each number of channels. */
const COLOR_TYPES: Record<number, number> = { 1: 0, 3: 2, 4: 6 };
const UP_FILTER = 2;
const TOP_BITS = 0x80808080 | 0;

/**
 * Uses PNG's Up filter and run-length coding, which is nearly as small as the best compression and
 * far quicker. pngjs can write the same, but its filter and checksum in JavaScript nearly double
 * the time.
 */
export function encodePng(raster: Raster): Uint8Array {
  const header = Buffer.alloc(13);
  header.writeUInt32BE(raster.width, 0);
  header.writeUInt32BE(raster.height, 4);
  header.set([8, COLOR_TYPES[raster.channels]], 8);
  const rows = filterRows(raster);
  const chunkSize = rows.length + constants.Z_MIN_CHUNK;
  const pixels = deflateSync(rows, { strategy: constants.Z_RLE, memLevel: 9, chunkSize });
  return Buffer.concat([
    SIGNATURE,
    ...chunk('IHDR', header),
    ...chunk('IDAT', pixels),
    ...chunk('IEND', Buffer.alloc(0)),
  ]);
}

export function decodePng(file: Uint8Array): Raster {
  const { data, height, width } = PNG.sync.read(Buffer.from(file));
  return { data, height, width, channels: 4 };
}

function filterRows({ data, height, width, channels }: Raster): Uint8Array {
  const stride = width * channels;
  const rows = Buffer.allocUnsafe(height * (stride + 1));
  const [source, target] = [data, rows].map(
    (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length),
  );
  rows.set(data.subarray(0, stride), 1);
  for (let y = 0; y < height; y++) {
    rows[y * (stride + 1)] = UP_FILTER;
    if (y > 0) subtractRow(source, y * stride, stride, target, y * (stride + 1) + 1);
  }
  return rows;
}

function subtractRow(
  source: DataView,
  from: number,
  stride: number,
  target: DataView,
  to: number,
): void {
  let x = 0;
  // Subtracts four bytes at a time. Their top bits are handled separately, so that no byte borrows
  // from the next.
  for (; x + 4 <= stride; x += 4) {
    const here = source.getInt32(from + x, true);
    const above = source.getInt32(from + x - stride, true);
    const low = (here | TOP_BITS) - (above & ~TOP_BITS);
    target.setInt32(to + x, low ^ ((here ^ ~above) & TOP_BITS), true);
  }
  for (; x < stride; x++) {
    target.setUint8(to + x, source.getUint8(from + x) - source.getUint8(from + x - stride));
  }
}

function chunk(type: string, content: Uint8Array): Uint8Array[] {
  const [head, tail] = [Buffer.from(`size${type}`), Buffer.alloc(4)];
  head.writeUInt32BE(content.length);
  tail.writeUInt32BE(crc32(content, crc32(type)));
  return [head, content, tail];
}
