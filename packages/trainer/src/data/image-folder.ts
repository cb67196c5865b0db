import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SidelogError } from '@pkg/shared/errors';
import { integer, parseOptions } from '@pkg/shared/options';
import { describe } from '@pkg/shared/text';
import type * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { channelDeviations, channelMeans } from './channels.js';
import { DataLoader, type PoolOptions, poolEntries, workersOf } from './data-loader.js';
import { listPictures } from './picture-files.js';
import type { PictureSet } from './worker/pictures.js';

/** The first version with the option `autoOrient`. */
const MIN_SHARP_VERSION = '0.34';

/** The options of {@link imageFolder}. */
export interface ImageFolderOptions extends PoolOptions {
  /** The `[height, width]` that pictures are resized to, or the side of a square. */
  size: number | readonly [height: number, width: number];
  /**
   * `'fill'`, the default, stretches the whole picture. `'cover'` keeps its aspect ratio and crops
   * what does not fit.
   */
  fit?: 'fill' | 'cover';
  /** Numbers the classes by this list, such as the `classes` of the training folder. */
  classes?: readonly string[];
  /** Crops a random part that covers at least this fraction of the area. `true` means 0.25. */
  randomCrop?: boolean | number;
  /** Moves each picture by up to this many pixels on each axis, and fills the gap with black. */
  randomShift?: number;
  /** Mirrors half of the pictures, left to right. */
  randomFlip?: boolean;
  /** Subtracted from the values, which are 0 to 1: a number, or one for each channel. */
  mean?: number | readonly number[];
  /** The values are then divided by this: a number, or one for each channel. */
  std?: number | readonly number[];
}

/** A batch of pictures, float32 [n, height, width, 3], and their class numbers, int32 [n]. */
export type ImageBatch = { x: tf.Tensor4D; y: tf.Tensor1D };

/** What {@link imageFolder} gives. */
export type ImageFolder = DataLoader<ImageBatch> & {
  /** The names of the classes, by number. */
  readonly classes: readonly string[];
  /** The path of each sample. */
  readonly paths: readonly string[];
};

const MAX_SIDE = 16_384;
const DEFAULT_MIN_AREA = 0.25;
const DEFAULT_LIBUV_THREADS = 4;
const side = integer(1, MAX_SIDE);

const schema = v.strictObject({
  size: v.union([side, v.strictTuple([side, side])], 'a number of pixels, or [height, width]'),
  ...poolEntries,
  fit: v.optional(v.pipe(v.string(), v.toLowerCase(), v.picklist(['fill', 'cover'])), 'fill'),
  classes: v.optional(
    v.pipe(
      v.array(v.string()),
      v.check((names) => new Set(names).size === names.length, 'a list of different names'),
    ),
  ),
  randomCrop: v.optional(
    v.custom<boolean | number>(
      (value) =>
        typeof value === 'boolean' || (typeof value === 'number' && value >= 0.01 && value <= 1),
      'true, or a share of the area from 0.01 to 1',
    ),
    false,
  ),
  randomShift: v.optional(integer(0, MAX_SIDE), 0),
  randomFlip: v.optional(v.boolean(), false),
  mean: v.optional(channelMeans, 0),
  std: v.optional(channelDeviations, 1),
});

/** Batches of the pictures in a folder that has a folder for each class. It needs `sharp`. */
export async function imageFolder(
  folder: string | URL,
  options: ImageFolderOptions,
): Promise<ImageFolder> {
  if (typeof folder !== 'string' && !(folder instanceof URL)) {
    const message = `imageFolder: expected the path of a folder, got ${describe(folder)}`;
    throw new SidelogError('ERR_INVALID_ARGUMENT', message);
  }
  const parsed = parseOptions('imageFolder', schema, options);
  const { size, fit, randomCrop, randomShift, randomFlip, mean, std, ...rest } = parsed;
  requireSharp();
  const root = folder instanceof URL ? fileURLToPath(folder) : resolve(folder);
  const { classes, paths, labels } = await listPictures(root, rest.classes);
  const [height, width] = typeof size === 'number' ? [size, size] : size;
  const minArea = randomCrop === true ? DEFAULT_MIN_AREA : randomCrop || undefined;
  const data: PictureSet = {
    ...sharePaths(paths),
    labels: Int32Array.from(labels),
    plainChecksums: new Uint32Array(new SharedArrayBuffer(4 * paths.length)),
    framing: { height, width, fit, minArea },
    finishing: { randomShift, randomFlip, mean, std },
    forksDecoder: workersOf(rest) > Number(process.env.UV_THREADPOOL_SIZE ?? DEFAULT_LIBUV_THREADS),
  };
  const module = new URL('./worker/pictures.js', import.meta.url);
  const loader = await DataLoader.open<ImageBatch>('imageFolder', module, {
    ...rest,
    data,
    dtypes: { y: 'int32' },
  });
  return Object.assign(loader, { classes, paths });
}

/**
 * Checks sharp's version without loading it, which only the workers do. Our peer dependency allows
 * any version, so that an old sharp never blocks the install.
 */
function requireSharp(): void {
  const require = createRequire(import.meta.url);
  try {
    const { version } = require(resolve(require.resolve('sharp'), '../../package.json'));
    if (version.localeCompare(MIN_SHARP_VERSION, 'en', { numeric: true }) < 0)
      throw new Error(`Its version is ${version}`);
  } catch (cause) {
    const message = `imageFolder needs the package sharp, ${MIN_SHARP_VERSION} or later; run \`npm install sharp@latest\``;
    throw new SidelogError('ERR_MISSING_PACKAGE', message, { cause });
  }
}

/** Puts the paths into shared memory, so that each worker need not copy a million strings. */
function sharePaths(paths: string[]): Pick<PictureSet, 'pathBytes' | 'pathEnds'> {
  let end = 0;
  const pathEnds = Uint32Array.from(paths, (path) => (end += Buffer.byteLength(path)));
  const pathBytes = new SharedArrayBuffer(end);
  const bytes = Buffer.from(pathBytes);
  for (const [index, path] of paths.entries()) bytes.write(path, pathEnds[index - 1] ?? 0);
  return { pathBytes, pathEnds };
}
