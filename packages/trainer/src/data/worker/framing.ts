// Which part of a picture goes into a sample.

/** In pixels. */
export interface Size {
  readonly height: number;
  readonly width: number;
}

/** The size of a sample, and how a picture is fitted into it. */
export interface Framing extends Size {
  readonly fit: 'fill' | 'cover';
  /** If set, the crop is random, and covers at least this fraction of the area. */
  readonly minArea: number | undefined;
}

/** A part of a picture, whatever its size. */
export interface Crop {
  /** As fractions of the picture's sides. Under `fit: 'cover'`, of the largest part that fits. */
  readonly height: number;
  readonly width: number;
  /** Its position, from 0 at the top or left edge to almost 1 at the opposite edge. */
  readonly down: number;
  readonly across: number;
}

/** The sample as a region of the whole picture, once that has been resized. */
export interface Placement {
  readonly resized: Size;
  readonly region: Size & { readonly top: number; readonly left: number };
}

/** What a decoder needs to make one sample. */
export interface DecodeJob {
  readonly file: Buffer;
  readonly framing: Framing;
  readonly crop: Crop;
}

/** A random crop changes the aspect ratio by up to this factor, either way. */
const MAX_STRETCH = 4 / 3;
const WHOLE: Crop = { height: 1, width: 1, down: 0.5, across: 0.5 };

export function drawCrop({ minArea }: Framing): Crop {
  if (minArea === undefined) return WHOLE;
  const area = minArea + (1 - minArea) * Math.random();
  // A large crop can be stretched less, or it would reach outside the picture.
  const widest = Math.min(MAX_STRETCH, 1 / area);
  const stretch = widest ** (2 * Math.random() - 1);
  return {
    height: Math.sqrt(area / stretch),
    width: Math.sqrt(area * stretch),
    down: Math.random(),
    across: Math.random(),
  };
}

/** @param picture Its upright size, which matters only under `fit: 'cover'`. */
export function place(framing: Framing, crop: Crop, picture: Size): Placement {
  // How many times wider than the sample the picture is, when both have the same height.
  const excess =
    framing.fit === 'cover' ? picture.width / picture.height / (framing.width / framing.height) : 1;
  const height = Math.round((framing.height * Math.max(1, 1 / excess)) / crop.height);
  const width = Math.round((framing.width * Math.max(1, excess)) / crop.width);
  return {
    resized: { height, width },
    region: {
      height: framing.height,
      width: framing.width,
      top: Math.floor(crop.down * (height - framing.height + 1)),
      left: Math.floor(crop.across * (width - framing.width + 1)),
    },
  };
}
