// sharp's pipeline takes several times as long as the decoding of a small picture itself. So small
// files whose colours need no conversion are decoded on this thread, and the others are left to sharp.
import { setImmediate } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { FastResizeFilter, ResizeFit, Transformer } from '@napi-rs/image';
import { JPG } from 'image-size/types/jpg';
import { PNG } from 'image-size/types/png';
import { type Decoding, place } from './framing.js';
import { isPlainJpeg } from './plain-jpeg.js';

/** Above this sharp is as quick, because it can decode a JPEG at a smaller scale. */
const MAX_PIXELS = 2 ** 19;

const PNG_DEPTH_AT = 24;
/** The chunks that change how the pixels are shown. */
const PNG_EXTRAS = ['iCCP', 'cICP', 'eXIf'];

const GARBAGE_STEP_BYTES = 2 ** 22;
let garbageBytes = 0;

/**
 * The sample's bytes as grey or RGB, perhaps with an alpha channel that is to be ignored. Gives
 * nothing if the file is one for sharp.
 *
 * @param plainSum Holds the file's checksum once it has been found plain, to save the next check.
 */
export async function decodePlain(
  job: Decoding,
  plainSum: Uint32Array,
): Promise<Uint8Array | undefined> {
  try {
    return await attempt(job, plainSum);
  } catch {
    // sharp says what is wrong with it.
    return undefined;
  }
}

async function attempt(
  { file, framing, crop }: Decoding,
  plainSum: Uint32Array,
): Promise<Uint8Array | undefined> {
  const format = [JPG, PNG].find((each) => each.validate(file));
  if (!format) return undefined;
  const { height, width } = format.calculate(file);
  const scaled = place(framing, crop, { height, width });
  const area = Math.max(height * width, scaled.height * scaled.width);
  if (area > MAX_PIXELS) return undefined;

  const sum = crc32(file);
  if (sum !== plainSum[0] && !(format === JPG ? isPlainJpeg : isPlainPng)(file)) return undefined;
  plainSum[0] = sum;

  const picture = new Transformer(file);
  if (scaled.height !== height || scaled.width !== width)
    picture.fastResize({ ...scaled, filter: FastResizeFilter.Bilinear, fit: ResizeFit.Fill });
  if (scaled.height !== framing.height || scaled.width !== framing.width)
    picture.crop(scaled.left, scaled.top, framing.width, framing.height);
  const pixels = picture.rawPixelsSync();
  if (format === PNG) putOnWhite(pixels, pixels.length / (framing.height * framing.width));
  await reportGarbage(3 * height * width);
  return pixels;
}

function isPlainPng(file: Buffer): boolean {
  return file[PNG_DEPTH_AT] <= 8 && !PNG_EXTRAS.some((chunk) => file.includes(chunk));
}

function putOnWhite(pixels: Uint8Array, channels: number): void {
  const hasAlpha = channels % 2 === 0;
  for (let last = channels - 1; hasAlpha && last < pixels.length; last += channels) {
    const alpha = pixels[last];
    for (let at = last + 1 - channels; alpha < 255 && at < last; at++)
      pixels[at] = 255 - Math.round((alpha * (255 - pixels[at])) / 255);
  }
}

/**
 * A `Transformer` holds the whole picture, which V8 does not count, until it has been collected and
 * the event loop has turned. Memory of the same size, never touched, makes V8 collect in time.
 */
function reportGarbage(bytes: number): Promise<void> | undefined {
  garbageBytes += bytes;
  if (garbageBytes < GARBAGE_STEP_BYTES) return undefined;
  Buffer.allocUnsafeSlow(garbageBytes);
  garbageBytes = 0;
  return setImmediate();
}
