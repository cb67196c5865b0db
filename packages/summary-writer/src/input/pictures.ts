// The arguments of the calls whose results appear in the Images dashboard.
import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { integer, parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import { zoomForBoxes } from '../protocol/card.js';
import type { Box, Contents, Drawing } from '../protocol/jobs.js';
import { LIMITS } from '../protocol/limits.js';
import { checkLimit, invalid, isPlainObject } from './checks.js';
import {
  type ImageInput,
  isFile,
  measure,
  type PixelOptions,
  toImage,
  toImageBatch,
} from './images.js';
import { type Checked, type LogOptions, optionsReader } from './options.js';

/** How to read one image and what to draw on it. */
export interface PictureOptions extends PixelOptions {
  /** Drawn into the pixels. A small image is enlarged first, so that captions can be read. */
  boxes?: readonly Box[];
}

/** An image, alone or with options of its own. */
export type Picture = ImageInput | ({ image: ImageInput } & PictureOptions);

/** How several pictures are shown. */
export interface GridOptions {
  /** Whether they are joined into one picture (the default) or get a card each. */
  grid?: boolean;
  /** The width of the grid. By default it is about square. */
  columns?: number;
}

/** The options of `writer.image()`. */
export interface ImageOptions extends LogOptions, PictureOptions {}

/** The options of `writer.images()`. */
export interface ImagesOptions extends LogOptions, PixelOptions, GridOptions {}

/** The options of `writer.video()`. */
export interface VideoOptions extends LogOptions, PixelOptions {
  /** Frames a second, at most 50. The default is 10. */
  fps?: number;
}

/** The options of `writer.render()`. */
export interface RenderOptions extends LogOptions, GridOptions {}

/** Picture-making code that runs in the pool. It must not keep `data` after it has returned. */
export type Renderer<Data> = (data: Data) => Picture | Picture[] | Promise<Picture | Picture[]>;

/** Names a {@link Renderer} and what to give it. */
export interface RenderTask {
  /** The URL or absolute path of the module, such as `new URL('./draw.js', import.meta.url)`. */
  module: string | URL;
  /** The name of the export. The default is the default export. */
  export?: string;
  /** Anything without cycles that structured cloning takes. Tensors in it arrive as `{ data, shape }`. */
  data?: unknown;
}

function isList(value: unknown, length: number, isItem: (item: number) => boolean): boolean {
  const list = value as ArrayLike<number> | undefined;
  return list?.length === length && Array.from(list).every(isItem);
}

const isNumber = (value: unknown): boolean => typeof value === 'number';
const isByte = (value: number): boolean => isNumber(value) && value >= 0 && value <= 255;

const pixelEntries = {
  layout: v.optional(v.pipe(v.string(), v.toUpperCase(), v.picklist(['HW', 'HWC', 'CHW']))),
  range: v.optional(
    v.custom<[number, number]>(
      (value) =>
        isList(value, 2, Number.isFinite) && (value as number[])[0] < (value as number[])[1],
      '[black, white], finite and rising',
    ),
  ),
};
const box = v.strictObject({
  box: v.custom<number[]>((value) => isList(value, 4, isNumber), '[y1, x1, y2, x2]'),
  caption: v.optional(v.string()),
  color: v.optional(
    v.custom<number | number[]>(
      (value) => Number.isInteger(value) || isList(value, 3, isByte),
      'a whole number or [r, g, b]',
    ),
  ),
});
const pictureEntries = {
  ...pixelEntries,
  boxes: v.optional(v.pipe(v.array(v.unknown()), v.maxLength(LIMITS.boxes), v.array(box))),
};
const gridEntries = { grid: v.optional(v.boolean(), true), columns: v.optional(integer(1)) };

const pictureSchema = v.strictObject({ image: v.unknown(), ...pictureEntries });
const readImageOptions = optionsReader(pictureEntries);
const readImagesOptions = optionsReader({ ...pixelEntries, ...gridEntries });
const readRenderOptions = optionsReader(gridEntries);
const readVideoOptions = optionsReader({
  ...pixelEntries,
  fps: v.optional(v.pipe(v.number(), v.minValue(0.01), v.maxValue(50)), 10),
});
const taskSchema = v.strictObject({
  module: v.custom<string | URL>(
    (value) =>
      value instanceof URL ||
      (typeof value === 'string' && (isAbsolute(value) || URL.canParse(value))),
    'a URL or an absolute path',
  ),
  export: v.optional(v.string(), 'default'),
  data: v.optional(v.unknown()),
});

/** Reads one {@link Picture}. */
function toDrawing(picture: unknown, shared: PictureOptions = {}): Drawing {
  const hasOptions = isPlainObject(picture) && 'image' in picture;
  const { image, ...own } = hasOptions
    ? parseOptions('bad picture', pictureSchema, picture)
    : { image: picture };
  const options = { ...shared, ...own };
  return { source: toImage(image, options), boxes: options.boxes && [...options.boxes] };
}

/** Reads a list of pictures or a batch of images. */
export function toDrawings(what: string, input: unknown, options: PixelOptions = {}): Drawing[] {
  const drawings = Array.isArray(input)
    ? Array.from(input, (picture) => toDrawing(picture, options))
    : [{ source: toImageBatch(what, input, options) }];
  // Pictures that are shown together are enlarged together.
  if (drawings.some(({ boxes }) => boxes)) for (const drawing of drawings) drawing.boxes ??= [];
  const [count, height, width] = measureCells(drawings);
  checkLimit('pixels', count * height * width, LIMITS.values);
  return drawings;
}

/** How many pictures there are, and the size of a cell that fits any of them. */
export function measureCells(drawings: Drawing[]): [count: number, height: number, width: number] {
  return drawings
    .map(({ source, boxes }): [number, number, number] => {
      const [count, height, width] = measure(source);
      const zoom = boxes ? zoomForBoxes(height, width) : 1;
      return [count, height * zoom, width * zoom];
    })
    .reduce((a, b) => [a[0] + b[0], Math.max(a[1], b[1]), Math.max(a[2], b[2])], [0, 0, 0]);
}

export function checkImage(image: unknown, given: unknown): Checked<Contents['image']> {
  const options = readImageOptions(given);
  return {
    options,
    content: { drawings: [toDrawing(image, options)], arrangement: { grid: false } },
  };
}

export function checkImages(images: unknown, given: unknown): Checked<Contents['image']> {
  const options = readImagesOptions(given);
  const { grid, columns } = options;
  const drawings = toDrawings('the images', images, options);
  return { options, content: { drawings, arrangement: { grid, columns } } };
}

export function checkVideo(video: unknown, given: unknown): Checked<Contents['video']> {
  const options = readVideoOptions(given);
  const frames =
    Array.isArray(video) && video.some(isFile)
      ? toDrawings('the frames', video, options)
      : [{ source: toImageBatch('the frames', video, options) }];
  const sizes = new Set(frames.map(({ source }) => measure(source).slice(1).join('×')));
  if (sizes.size > 1) throw invalid('the frames', 'of one size', [...sizes]);
  const [, height, width] = measureCells(frames);
  checkLimit("pixels along a frame's side", Math.max(height, width), LIMITS.videoSide);
  return { options, content: { frames, fps: options.fps } };
}

export function checkRender(task: unknown, given: unknown): Checked<Contents['render']> {
  const options = readRenderOptions(given);
  const { grid, columns } = options;
  const { module, export: name, data } = parseOptions('bad task', taskSchema, task);
  const url = typeof module === 'string' && isAbsolute(module) ? pathToFileURL(module) : module;
  return {
    options,
    content: { module: String(url), export: name, data, arrangement: { grid, columns } },
  };
}
