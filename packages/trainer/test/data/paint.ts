import sharp from 'sharp';
import { range } from '../fixtures.ts';

/** A picture whose pixels are a function of their place. */
export function paint(height, width, colourAt) {
  const pixels = range(height * width).flatMap((at) =>
    colourAt(Math.floor(at / width), at % width),
  );
  return sharp(Buffer.from(pixels), {
    raw: { height, width, channels: pixels.length / height / width },
  });
}
