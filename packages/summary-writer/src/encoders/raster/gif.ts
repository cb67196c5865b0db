import gifenc from 'gifenc';
import { type Raster, widen } from './raster.js';

const GREYS = Array.from({ length: 256 }, (_, level) => [level, level, level]);
/** How many pixels the palette is chosen from. */
const SAMPLE_PIXELS = 4096;
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

/** A looping GIF. All frames share one palette, so that still parts do not flicker. */
export function encodeGif(frames: Raster[], fps: number): Uint8Array {
  const { height, width } = frames[0];
  const { palette, indices } = toPalette(frames);
  const gif = gifenc.GIFEncoder();
  for (let start = 0; start < indices.length; start += height * width) {
    const options = { palette: start === 0 ? palette : undefined, delay: 1000 / fps };
    gif.writeFrame(indices.subarray(start, start + height * width), width, height, options);
  }
  gif.finish();
  return gif.bytesView();
}

function toPalette(frames: Raster[]): { palette: number[][]; indices: Uint8Array } {
  if (frames.every(({ channels }) => channels === 1)) {
    return { palette: GREYS, indices: Buffer.concat(frames.map(({ data }) => data)) };
  }
  // gifenc reads an array's whole buffer, which for a small Buffer would be Node's shared pool.
  const rgba = new Uint8Array(Buffer.concat(frames.map((frame) => widen(frame, 4).data)));
  if (frames.some(({ channels }) => channels === 4)) layOnWhite(rgba);
  const palette = gifenc.quantize(
    new Uint8Array(sampleOf(new Uint32Array(rgba.buffer)).buffer),
    256,
  );
  return { palette, indices: gifenc.applyPalette(rgba, palette) };
}

/**
 * Blends the pixels onto white. A GIF has no partial transparency, and a transparent pixel's colour
 * must not show.
 */
function layOnWhite(rgba: Uint8Array): void {
  for (let i = 0; i < rgba.length; i += 4) {
    const alpha = rgba[i + 3];
    if (alpha === 255) continue;
    rgba[i + 3] = 255;
    for (let j = i; j < i + 3; j++) rgba[j] = 255 - Math.round(((255 - rgba[j]) * alpha) / 255);
  }
}

/** The pixels to choose a palette from: an even spread, and one of each colour however rare. */
function sampleOf(pixels: Uint32Array): Uint32Array {
  if (pixels.length <= SAMPLE_PIXELS) return pixels;
  // The golden ratio keeps the spread from lining up in a column.
  const spread = Array.from(
    { length: SAMPLE_PIXELS },
    (_, i) => pixels[Math.floor(((i * GOLDEN_RATIO) % 1) * pixels.length)],
  );
  return Uint32Array.from([...spread, ...oneOfEachColor(pixels).filter(Boolean)]);
}

/**
 * Colours are compared by the top three bits of each channel. A colour that does not occur is left
 * as 0.
 */
function oneOfEachColor(pixels: Uint32Array): Uint32Array {
  const found = new Uint32Array(512);
  for (let i = 0; i < pixels.length; i++) {
    const pixel = pixels[i];
    found[((pixel >> 5) & 0o7) | ((pixel >> 10) & 0o70) | ((pixel >> 15) & 0o700)] = pixel;
  }
  return found;
}
