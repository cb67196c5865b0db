// Which part of a picture goes into a sample.

/** The size of a sample, and how a picture is fitted into it. */
export interface Framing {
  readonly height: number;
  readonly width: number;
  readonly fit: 'fill' | 'cover';
  /** If set, the part is random, and has at least this share of the area. */
  readonly leastArea: number | undefined;
}

/** A part of a picture, in shares of its sides. `down` and `across` are 0 to 1 of the room it has. */
export interface Crop {
  readonly height: number;
  readonly width: number;
  readonly down: number;
  readonly across: number;
}

/** The size that the whole picture is scaled to, and where the sample then starts in it. */
export interface Placement {
  readonly height: number;
  readonly width: number;
  readonly top: number;
  readonly left: number;
}

/** One picture's work. */
export interface Decoding {
  readonly file: Buffer;
  readonly framing: Framing;
  readonly crop: Crop;
}

/** A random crop is up to this many times wider, or taller, than the whole. */
const MAX_STRETCH = 4 / 3;
const WHOLE: Crop = { height: 1, width: 1, down: 0.5, across: 0.5 };

export function drawCrop({ leastArea }: Framing): Crop {
  if (leastArea === undefined) return WHOLE;
  const area = leastArea + (1 - leastArea) * Math.random();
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
export function place(
  framing: Framing,
  crop: Crop,
  picture: { height: number; width: number },
): Placement {
  // How many times wider than the sample the picture is, when both have one height.
  const excess =
    framing.fit === 'cover' ? picture.width / picture.height / (framing.width / framing.height) : 1;
  const height = Math.round((framing.height * Math.max(1, 1 / excess)) / crop.height);
  const width = Math.round((framing.width * Math.max(1, excess)) / crop.width);
  return {
    height,
    width,
    top: Math.floor(crop.down * (height - framing.height + 1)),
    left: Math.floor(crop.across * (width - framing.width + 1)),
  };
}
