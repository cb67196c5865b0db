// Setting up sharp takes several times as long as decoding a small picture. So small, plain files
// are decoded on this thread: undamaged JPEGs and PNGs that need no rotation or colour conversion.
import { crc32 } from 'node:zlib';
import { Transformer } from '@napi-rs/image';
import { type DecodeJob, place, type Size } from './framing.js';
import { readHeader } from './header.js';
import { isPlainJpeg } from './plain-jpeg.js';
import { isPlainPng, mayBeTransparent } from './plain-png.js';
import { cropAndResize, isSmall } from './resize.js';

/**
 * The sample's bytes as grey or RGB, perhaps with an alpha channel that is to be ignored. Returns
 * `undefined` if the file must be left to sharp.
 *
 * @param plainChecksum Its first element gets the checksum of a file that is found to be plain, so
 * that later passes need not check the file again.
 */
export function decodePlain(
  job: DecodeJob,
  plainChecksum: Uint32Array,
): Promise<Uint8Array | undefined> {
  // After an error, sharp either reads the file or says what is wrong with it.
  return attempt(job, plainChecksum).catch(() => undefined);
}

async function attempt(
  { file, framing, crop }: DecodeJob,
  plainChecksum: Uint32Array,
): Promise<Uint8Array | undefined> {
  const header = readHeader(file);
  if (!header || !isSmall(header)) return undefined;

  const checksum = crc32(file);
  const isPng = header.format === 'png';
  const isPlain = isPng ? isPlainPng : isPlainJpeg;
  if (checksum !== plainChecksum[0] && !isPlain(file)) return undefined;
  plainChecksum[0] = checksum;

  const picture = new Transformer(file);
  const opaque = isPng && mayBeTransparent(file) ? onWhite(picture, header) : picture;
  return await cropAndResize(opaque, header, place(framing, crop, header));
}

/** This must come before resizing, which would mix the hidden colours into the visible ones. */
function onWhite(picture: Transformer, { height, width }: Size): Transformer {
  const pixels = picture.rawPixelsSync();
  const channels = pixels.length / (height * width);
  const hasAlpha = channels % 2 === 0;
  // A grey pixel has one byte for all three colours.
  const colourStep = channels > 2 ? 1 : 0;
  const rgba = new Uint8Array(4 * height * width).fill(255);
  for (let from = 0, to = 0; from < pixels.length; from += channels, to += 4) {
    const alpha = hasAlpha ? pixels[from + channels - 1] : 255;
    for (let colour = 0; colour < 3; colour++) {
      const level = pixels[from + colour * colourStep];
      rgba[to + colour] = alpha === 255 ? level : 255 - Math.round((alpha * (255 - level)) / 255);
    }
  }
  return Transformer.fromRgbaPixels(rgba, width, height);
}
