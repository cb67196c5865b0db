import { messageOf } from '@pkg/shared/errors';
import sharp from 'sharp';
import { type Decoding, place } from './framing.js';

/** libjpeg's warnings about the files of some cameras, whose pixels are all there. */
const HARMLESS =
  /extraneous bytes before marker 0x(?!d[0-7])|invalid SOS parameters|unknown JFIF revision/i;

// No picture comes twice in a row, so the cache would only cost time and memory.
sharp.cache(false);

/** The sample's RGB bytes from a picture of any kind: upright, in sRGB, and white where transparent. */
export function decodeAny(job: Decoding): Promise<Uint8Array> {
  return attempt(job, 'warning').catch((error) => {
    if (HARMLESS.test(messageOf(error))) return attempt(job, 'error');
    throw error;
  });
}

async function attempt(
  { file, framing, crop }: Decoding,
  failOn: 'warning' | 'error',
): Promise<Uint8Array> {
  const { height, width, fit } = framing;
  const picture = sharp(file, { autoOrient: true, failOn });
  const size = fit === 'cover' ? (await picture.metadata()).autoOrient : framing;
  const scaled = place(framing, crop, size);
  // Resizing comes before cropping, because only then can a JPEG be decoded at a smaller scale.
  return picture
    .resize(scaled.width, scaled.height, { fit: 'fill', kernel: 'linear' })
    .extract({ left: scaled.left, top: scaled.top, width, height })
    .flatten({ background: 'white' })
    .toColourspace('srgb')
    .raw()
    .toBuffer();
}
