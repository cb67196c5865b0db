import { messageOf } from '@pkg/shared/errors';
import sharp from 'sharp';

/** Which part of a picture is wanted, and at what size. */
export interface Framing {
  readonly height: number;
  readonly width: number;
  readonly fit: 'fill' | 'cover';
  /** If set, the part is random, and has at least this share of the area. */
  readonly leastArea: number | undefined;
}

/** A part of a picture, in shares of its sides. `down` and `across` are 0 to 1 of the room it has. */
export interface Crop {
  height: number;
  width: number;
  down: number;
  across: number;
}

/** One picture's work. */
export interface Resizing {
  readonly file: Uint8Array;
  readonly framing: Framing;
  readonly crop: Crop | undefined;
}

/** libjpeg's warnings about the files of some cameras, whose pixels are all there. */
const HARMLESS =
  /extraneous bytes before marker 0x(?!d[0-7])|invalid SOS parameters|unknown JFIF revision/i;

// No picture comes twice in a row, so the cache would only cost time and memory.
sharp.cache(false);

/** A picture of any kind as upright sRGB bytes, with what is transparent in white. */
export function resize(job: Resizing): Promise<Uint8Array> {
  return attempt(job, 'warning').catch((error) => {
    if (HARMLESS.test(messageOf(error))) return attempt(job, 'error');
    throw error;
  });
}

async function attempt(
  { file, framing, crop }: Resizing,
  failOn: 'warning' | 'error',
): Promise<Uint8Array> {
  const { height, width, fit } = framing;
  const picture = sharp(file, { autoOrient: true, failOn });
  if (!crop) picture.resize(width, height, { fit, kernel: 'linear' });
  else {
    // How many times wider than the frame the picture is, when both have one height.
    let excess = 1;
    if (fit === 'cover') {
      const { autoOrient: whole } = await picture.metadata();
      excess = whole.width / whole.height / (width / height);
    }
    // Resizing comes before cropping, because only then can a JPEG be decoded at a smaller scale.
    const fullWidth = Math.round((width * Math.max(1, excess)) / crop.width);
    const fullHeight = Math.round((height * Math.max(1, 1 / excess)) / crop.height);
    const left = Math.floor(crop.across * (fullWidth - width + 1));
    const top = Math.floor(crop.down * (fullHeight - height + 1));
    picture
      .resize(fullWidth, fullHeight, { fit: 'fill', kernel: 'linear' })
      .extract({ left, top, width, height });
  }
  return picture.flatten({ background: 'white' }).toColourspace('srgb').raw().toBuffer();
}
