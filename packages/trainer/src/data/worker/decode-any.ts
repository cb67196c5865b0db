import { Transformer } from '@napi-rs/image';
import { messageOf } from '@pkg/shared/errors';
import sharp from 'sharp';
import { type DecodeJob, place } from './framing.js';
import { readHeader } from './header.js';
import { cropAndResize, isSmall } from './resize.js';

/** libjpeg's warnings about the files of some cameras, whose pixels are all there. */
const HARMLESS =
  /extraneous bytes before marker 0x(?!d[0-7])|invalid SOS parameters|unknown JFIF revision/i;
/** The first bytes of a BMP or a Netpbm file. sharp reads neither, so they are converted to TIFF. */
const BITMAP_SIGNATURE = /^(BM|P[1-6])/;

// No picture comes twice in a row, so the cache would only cost time and memory.
sharp.cache(false);

/**
 * The sample's bytes from a picture of any kind: upright, in sRGB, and white where transparent.
 * They are RGB, perhaps with an alpha channel that is to be ignored.
 */
export async function decodeAny(job: DecodeJob): Promise<Uint8Array> {
  if (BITMAP_SIGNATURE.test(job.file.toString('latin1', 0, 2))) {
    // The conversion throws for a damaged file, so sharp's warnings can be ignored. It gives one
    // for every picture with an alpha channel, which this TIFF encoder does not label.
    return attempt({ ...job, file: new Transformer(job.file).tiffSync() }, 'error');
  }
  return attempt(job, 'warning').catch((error) => {
    if (HARMLESS.test(messageOf(error))) return attempt(job, 'error');
    throw error;
  });
}

async function attempt(
  { file, framing, crop }: DecodeJob,
  failOn: 'warning' | 'error',
): Promise<Uint8Array> {
  const picture = sharp(file, { autoOrient: true, failOn });
  // sharp is slow to give the upright size, which a large picture under `fit: 'fill'` does not
  // need.
  const header = framing.fit === 'fill' ? readHeader(file) : undefined;
  const isLarge = header && !isSmall(header);
  const size = isLarge ? header : (await picture.metadata()).autoOrient;
  const placement = place(framing, crop, size);
  picture.flatten({ background: 'white' }).toColourspace('srgb').raw();
  if (isSmall(size)) {
    const rgba = await picture.ensureAlpha().toBuffer();
    const decoded = Transformer.fromRgbaPixels(rgba, size.width, size.height);
    return cropAndResize(decoded, size, placement);
  }
  // Resizing comes before cropping, because only then can a JPEG be decoded at a smaller scale.
  return picture
    .resize({ ...placement.resized, fit: 'fill', kernel: 'linear' })
    .extract(placement.region)
    .toBuffer();
}
