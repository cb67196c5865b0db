// Resizes and crops small pictures, whichever decoder reads them. This filter gives the pixels that
// torchvision gives. sharp's would differ: it shifts a picture by half a pixel as it enlarges it.
import { setImmediate } from 'node:timers/promises';
import { FastResizeFilter, ResizeFit, type Transformer } from '@napi-rs/image';
import type { Placement, Size } from './framing.js';

/** Above this sharp is as quick, because it can decode a JPEG at a smaller scale. */
const MAX_PIXELS = 2 ** 19;
/** The whole picture is resized before it is cropped. sharp computes only the part that is kept. */
const MAX_RESIZED_PIXELS = 2 ** 22;

const GARBAGE_STEP_BYTES = 2 ** 22;
let garbageBytes = 0;

/** Whether a picture is one for {@link resizeAndCrop}. */
export function isSmall(size: Size, { resized }: Placement): boolean {
  return areaOf(size) <= MAX_PIXELS && areaOf(resized) <= MAX_RESIZED_PIXELS;
}

/** The sample's bytes, from an opaque picture of the given size. */
export async function resizeAndCrop(
  picture: Transformer,
  size: Size,
  { resized, region }: Placement,
): Promise<Uint8Array> {
  if (!isSameSize(size, resized))
    picture.fastResize({ ...resized, filter: FastResizeFilter.Bilinear, fit: ResizeFit.Fill });
  if (!isSameSize(resized, region))
    picture.crop(region.left, region.top, region.width, region.height);
  const pixels = picture.rawPixelsSync();
  await reportGarbage(4 * areaOf(size));
  return pixels;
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
