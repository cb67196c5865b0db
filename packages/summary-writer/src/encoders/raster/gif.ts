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
  if (frames[0].channels === 1) {
    return { palette: GREYS, indices: Buffer.concat(frames.map(({ data }) => data)) };
  }
  // gifenc reads an array's whole buffer, which for a small Buffer would be Node's shared pool.
  const rgba = new Uint8Array(Buffer.concat(frames.map((frame) => widen(frame, 4).data)));
  const pixels = new Uint32Array(rgba.buffer);
  // The golden ratio spreads the sample evenly, and keeps it from lining up in a column.
  const sample =
    pixels.length <= SAMPLE_PIXELS
      ? pixels
      : Uint32Array.from(
          { length: SAMPLE_PIXELS },
          (_, i) => pixels[Math.floor(((i * GOLDEN_RATIO) % 1) * pixels.length)],
        );
  const palette = gifenc.quantize(new Uint8Array(sample.buffer), 256);
  return { palette, indices: gifenc.applyPalette(rgba, palette) };
}
