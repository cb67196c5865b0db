// Reads images, in all the forms that people have them, without touching their pixels.
import { types } from 'node:util';
import { JPG } from 'image-size/types/jpg';
import { PNG } from 'image-size/types/png';
import type { EncodedImage, NdArray, RawImages } from '../protocol/jobs.js';
import { LIMITS } from '../protocol/limits.js';
import { type ArrayInput, toNdArray } from './arrays.js';
import { checkLimit, invalid } from './checks.js';

/** Pixels row by row, as a canvas's `ImageData` and most decoders give them. */
export interface Bitmap {
  readonly data: ArrayLike<number>;
  readonly width: number;
  readonly height: number;
}

/** An image in HW, HWC or CHW order with 1, 3 or 4 channels, or the bytes of a PNG or JPEG file. */
export type ImageInput = ArrayInput | Bitmap | ArrayBuffer;

/** How to read numbers as pixels. */
export interface PixelOptions {
  /**
   * The order of the axes. By default channels are last, unless only the first axis has a valid
   * channel count.
   */
  layout?: 'HW' | 'HWC' | 'CHW';
  /**
   * The values of black and white. By default integers are 0 to 255 and floats 0 to 1, and an
   * image that does not fit is rescaled.
   */
  range?: readonly [number, number];
}

const CHANNELS = [1, 3, 4];
const FORMATS = [
  ['png', PNG],
  ['jpeg', JPG],
] as const;

/** Reads one image. */
export function toImage(input: unknown, options: PixelOptions): RawImages | EncodedImage {
  if (isFile(input)) return toEncodedImage(input);
  const array = toNdArray('the image', shapeBitmap(input));
  const isBatchOfOne = array.shape.length === 4 && array.shape[0] === 1;
  return toRawImages(array, isBatchOfOne ? array.shape : [1, ...array.shape], options);
}

/** Reads images that are stacked along a first axis. */
export function toImageBatch(what: string, input: unknown, options: PixelOptions): RawImages {
  const array = toNdArray(what, Array.isArray(input) ? input.map(shapeBitmap) : input);
  return toRawImages(array, array.shape, options);
}

/** How many images a source holds, and their size. */
export function measure(
  source: RawImages | EncodedImage,
): [count: number, height: number, width: number] {
  if ('file' in source) return [1, source.height, source.width];
  const [count, height, width] = source.pixels.shape;
  return [count, height, width];
}

/** Whether the input is bytes with no shape, which can only be an encoded image file. */
export function isFile(input: unknown): input is Uint8Array | ArrayBuffer {
  return (types.isUint8Array(input) || types.isArrayBuffer(input)) && input.byteLength > 0;
}

function shapeBitmap(input: unknown): unknown {
  const { data, width, height } = (input ?? {}) as Partial<Bitmap>;
  if (!data || width === undefined || height === undefined) return input;
  return { data, shape: [height, width, Math.round(data.length / (height * width)) || 1] };
}

function toEncodedImage(bytes: Uint8Array | ArrayBuffer): EncodedImage {
  const file = types.isUint8Array(bytes) ? bytes : new Uint8Array(bytes);
  const [format, parser] = FORMATS.find(([, { validate }]) => validate(file)) ?? [];
  if (!format || !parser) {
    throw invalid('the image', 'a PNG or JPEG file, or pixels as { data, shape }', file);
  }
  const { height, width } = parser.calculate(file);
  checkLimit('pixels', height * width, LIMITS.values);
  return { file, format, height, width };
}

function toRawImages(
  array: NdArray,
  [count, ...axes]: number[],
  { layout, range }: PixelOptions,
): RawImages {
  if (array.data.length === 0) {
    return { pixels: { ...array, shape: [0, 0, 0, 1] }, channelsFirst: false };
  }
  const order = layout ?? (axes.length === 2 ? 'HW' : CHANNELS.includes(axes[2]) ? 'HWC' : 'CHW');
  const [height, width, channels = 1] = [...'HWC'].map((axis) => axes[order.indexOf(axis)]);
  if (axes.length !== order.length || !CHANNELS.includes(channels)) {
    const expected = `${layout ?? 'HW, HWC or CHW'} with 1, 3 or 4 channels`;
    throw invalid("an image's shape", expected, axes);
  }
  const pixels = { ...array, shape: [count, height, width, channels] };
  return { pixels, channelsFirst: order === 'CHW', range };
}
