// Crops and resizes small pictures, whichever decoder reads them. This filter gives the pixels that
// torchvision gives. sharp's would differ: it shifts a picture by half a pixel as it enlarges it.
import { setImmediate } from 'node:timers/promises';
import { FastResizeFilter, ResizeFit, Transformer } from '@napi-rs/image';
import type { Placement, Size } from './framing.js';

/** Above this sharp is as quick, because it can decode a JPEG at a smaller scale. */
const MAX_PIXELS = 2 ** 19;

const GARBAGE_STEP_BYTES = 2 ** 22;
let garbageBytes = 0;

/** Whether {@link cropAndResize} resizes a picture of this size. sharp resizes larger ones. */
export function isSmall(size: Size): boolean {
  return areaOf(size) <= MAX_PIXELS;
}

/** The sample's bytes, from an opaque picture of the given size. */
export async function cropAndResize(
  picture: Transformer,
  size: Size,
  { resized, region }: Placement,
): Promise<Uint8Array> {
  const [top, height] = spanOf(region.top, region.height, size.height / resized.height);
  const [left, width] = spanOf(region.left, region.width, size.width / resized.width);
  const box = { top, left, height, width };
  const part = isSameSize(box, size) ? picture : cutOut(picture, size, box);
  if (!isSameSize(box, region))
    part.fastResize({
      height: region.height,
      width: region.width,
      filter: FastResizeFilter.Bilinear,
      fit: ResizeFit.Fill,
    });
  const pixels = part.rawPixelsSync();
  await reportGarbage(4 * areaOf(size));
  return pixels;
}

/** Maps a span of the resized picture to whole pixels of the original, at least one. */
function spanOf(start: number, length: number, scale: number): [start: number, length: number] {
  const scaled = Math.max(1, Math.round(length * scale));
  return [Math.max(0, Math.round((start + length) * scale) - scaled), scaled];
}

/**
 * A `Transformer` can crop only after it has resized. So this copies the box into a PAM file, which
 * is raw pixels after a text header, and opens that.
 */
function cutOut(picture: Transformer, size: Size, box: Placement['region']): Transformer {
  const pixels = picture.rawPixelsSync();
  const channels = pixels.length / areaOf(size);
  const header = `P7\nWIDTH ${box.width}\nHEIGHT ${box.height}\nDEPTH ${channels}\nMAXVAL 255\nENDHDR\n`;
  const rowBytes = channels * box.width;
  const file = Buffer.allocUnsafe(header.length + box.height * rowBytes);
  for (let y = 0, to = file.write(header); y < box.height; y++, to += rowBytes) {
    const from = channels * ((box.top + y) * size.width + box.left);
    pixels.copy(file, to, from, from + rowBytes);
  }
  return new Transformer(file);
}

/**
 * A `Transformer` keeps its decoded picture in native memory, which V8 does not count. That memory
 * is freed only after a garbage collection and a turn of the event loop. Allocating a buffer of the
 * same size, which is never touched, makes V8 collect in time.
 */
function reportGarbage(bytes: number): Promise<void> | undefined {
  garbageBytes += bytes;
  if (garbageBytes < GARBAGE_STEP_BYTES) return undefined;
  Buffer.allocUnsafeSlow(garbageBytes);
  garbageBytes = 0;
  return setImmediate();
}

function areaOf({ height, width }: Size): number {
  return height * width;
}

function isSameSize(a: Size, b: Size): boolean {
  return a.height === b.height && a.width === b.width;
}
