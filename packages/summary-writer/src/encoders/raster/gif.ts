import gifenc from 'gifenc';
import { type Raster, widen } from './raster.js';

const GREYS = Array.from({ length: 256 }, (_, level) => [level, level, level]);
/** About how many pixels the palette is chosen from. */
const SAMPLE_PIXELS = 65_536;

/** A looping GIF. All frames share one palette, so that still parts do not flicker. */
export function encodeGif(frames: Raster[], fps: number): Uint8Array {
  const isGrey = frames[0].channels === 1;
  const palette = isGrey ? GREYS : gifenc.quantize(sample(frames), 256);
  const gif = gifenc.GIFEncoder();
  frames.forEach((frame, i) => {
    // gifenc reads an array's whole buffer, so it gets a copy that is no view.
    const indices = isGrey
      ? frame.data
      : gifenc.applyPalette(widen(frame, 4).data.slice(), palette);
    gif.writeFrame(indices, frame.width, frame.height, {
      palette: i === 0 ? palette : undefined,
      delay: 1000 / fps,
    });
  });
  gif.finish();
  return gif.bytesView();
}

/** RGBA pixels from all over the video. The golden ratio keeps them from lining up in a column. */
function sample(frames: Raster[]): Uint8Array {
  const { height, width, channels } = frames[0];
  const perFrame = height * width;
  const total = frames.length * perFrame;
  const count = Math.min(total, SAMPLE_PIXELS);
  const pixels = new Uint8Array(4 * count).fill(255);
  for (let i = 0; i < count; i++) {
    const index = count === total ? i : Math.floor(((i * 0.6180339887498949) % 1) * total);
    const { data } = frames[Math.floor(index / perFrame)];
    for (let c = 0; c < 3; c++) pixels[4 * i + c] = data[(index % perFrame) * channels + c];
  }
  return pixels;
}
