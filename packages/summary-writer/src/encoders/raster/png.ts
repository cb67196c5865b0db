import { constants } from 'node:zlib';
import { type ColorType, PNG } from 'pngjs';
import type { Raster } from './raster.js';

const COLOR_TYPES: Record<number, ColorType> = { 1: 0, 3: 2, 4: 6 };
const UP_FILTER = 2;

/** Differences from the row above, run-length coded: nearly as small as the best, and far quicker. */
export function encodePng(raster: Raster): Uint8Array {
  const colorType = COLOR_TYPES[raster.channels];
  return PNG.sync.write(raster as never, {
    colorType,
    inputColorType: colorType,
    filterType: UP_FILTER,
    deflateStrategy: constants.Z_RLE,
  });
}

export function decodePng(file: Uint8Array): Raster {
  const { data, height, width } = PNG.sync.read(Buffer.from(file));
  return { data, height, width, channels: 4 };
}
