import jpeg from 'jpeg-js';
import type { Drawing, EncodedImage, RawImages } from '../../protocol/jobs.js';
import { drawBoxes } from './boxes.js';
import { toBytes } from './levels.js';
import { decodePng } from './png.js';
import type { Raster } from './raster.js';

/** The finished pixels of each image of a drawing. */
export function rasterize({ source, boxes }: Drawing): Raster[] {
  const rasters = 'file' in source ? [decode(source)] : split(source);
  return boxes ? rasters.map((raster) => drawBoxes(raster, boxes)) : rasters;
}

function decode({ file, format }: EncodedImage): Raster {
  if (format === 'png') return decodePng(file);
  const { data, height, width } = jpeg.decode(file, { useTArray: true, formatAsRGBA: false });
  return { data, height, width, channels: 3 };
}

function split({ pixels, channelsFirst, range }: RawImages): Raster[] {
  const [count, height, width, channels] = pixels.shape;
  const bytes = toBytes(pixels, range);
  const size = height * width * channels;
  return Array.from({ length: count }, (_, i) => {
    const data = bytes.subarray(i * size, (i + 1) * size);
    return { data: channelsFirst ? interleave(data, channels) : data, height, width, channels };
  });
}

function interleave(planes: Uint8Array, channels: number): Uint8Array {
  const pixels = new Uint8Array(planes.length);
  for (let channel = 0, i = 0; channel < channels; channel++) {
    for (let j = channel; j < pixels.length; j += channels) pixels[j] = planes[i++];
  }
  return pixels;
}
