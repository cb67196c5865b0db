// Setting up sharp's pipeline takes several times as long as decoding a tiny picture in JavaScript.
// So the plainest tiny files are decoded here, to the same pixels, and all others are left to sharp.
import jpeg from 'jpeg-js';
import { PNG } from 'pngjs';

const MAX_PIXELS = 64 * 64;

const PNG_START = 0x89504e47;
const PNG_ALPHA = 4;
/** The chunks that change how the pixels are shown. */
const PNG_EXTRAS = ['tRNS', 'iCCP', 'cICP', 'eXIf'];

const JPEG = { start: 0xffd8, baselineFrame: 0xffc0, scan: 0xffda, end: 0xffd9 };
/** The JFIF header, the two kinds of table, and a comment. */
const PLAIN_SEGMENTS = [0xffe0, 0xffdb, 0xffc4, 0xfffe];
/** A component's samples across and down in each block, as its byte in the frame gives them. */
const [ONE_BY_ONE, TWO_BY_TWO] = [0x11, 0x22];

/** RGB bytes, if the file is a plain PNG or JPEG that is tiny and has the wanted size already. */
export function decodeSmall(file: Buffer, height: number, width: number): Uint8Array | undefined {
  if (height * width > MAX_PIXELS) return undefined;
  try {
    return (file.readUInt32BE(0) === PNG_START ? decodePng : decodeJpeg)(file, height, width);
  } catch {
    // sharp says what is wrong with it.
    return undefined;
  }
}

function decodePng(file: Buffer, height: number, width: number): Uint8Array | undefined {
  const [depth, colourType] = [file[24], file[25]];
  const isPlain =
    file.readUInt32BE(16) === width &&
    file.readUInt32BE(20) === height &&
    depth === 8 &&
    colourType < PNG_ALPHA &&
    !PNG_EXTRAS.some((chunk) => file.includes(chunk));
  if (!isPlain) return undefined;
  const { data } = PNG.sync.read(file);
  const pixels = new Uint8Array(3 * height * width);
  for (let from = 0, to = 0; to < pixels.length; from += 4, to += 3) {
    pixels[to] = data[from];
    pixels[to + 1] = data[from + 1];
    pixels[to + 2] = data[from + 2];
  }
  return pixels;
}

function decodeJpeg(file: Buffer, height: number, width: number): Uint8Array | undefined {
  const frame = plainFrameOf(file);
  if (frame?.readUInt16BE(1) !== height || frame.readUInt16BE(3) !== width) return undefined;
  const [components, luma, blue, red] = [frame[5], frame[7], frame[10], frame[13]];
  const options = { useTArray: true, formatAsRGBA: false, tolerantDecoding: false } as const;
  if (components === 1) return luma === ONE_BY_ONE ? jpeg.decode(file, options).data : undefined;

  // A file that stores RGB numbers its components by letter.
  if (components !== 3 || frame[6] > 1 || blue !== ONE_BY_ONE || red !== ONE_BY_ONE)
    return undefined;
  // libjpeg does not interpolate the colours of a picture that is only a few pixels wide.
  if (luma !== ONE_BY_ONE && (luma !== TWO_BY_TWO || width <= 4)) return undefined;
  const { data } = jpeg.decode(file, { ...options, colorTransform: false });
  if (luma === TWO_BY_TWO) interpolateChroma(data, height, width);
  return toRgb(data);
}

/** The frame's header, if the file is a whole baseline JPEG with no rotation or colour profile. */
function plainFrameOf(file: Buffer): Buffer | undefined {
  if (file.readUInt16BE(0) !== JPEG.start || file.readUInt16BE(file.length - 2) !== JPEG.end)
    return undefined;
  let frame: Buffer | undefined;
  for (let at = 2; file.readUInt16BE(at) !== JPEG.scan; at += 2 + file.readUInt16BE(at + 2)) {
    const marker = file.readUInt16BE(at);
    if (marker === JPEG.baselineFrame) frame = file.subarray(at + 4);
    else if (!PLAIN_SEGMENTS.includes(marker)) return undefined;
  }
  return frame;
}

/** jpeg-js repeats each colour sample. Weights of 1, 2, 1 on both axes make that libjpeg's interpolation. */
function interpolateChroma(samples: Uint8Array, height: number, width: number): void {
  const across = new Uint16Array(samples.length);
  const rowLength = 3 * width;
  for (let channel = 1; channel < 3; channel++) {
    for (let y = 0, at = channel; y < height; y++) {
      for (let x = 0; x < width; x++, at += 3) {
        across[at] =
          samples[x > 0 ? at - 3 : at] + 2 * samples[at] + samples[x < width - 1 ? at + 3 : at];
      }
    }
    for (let y = 0, at = channel; y < height; y++) {
      const [up, down] = [y > 0 ? rowLength : 0, y < height - 1 ? rowLength : 0];
      for (let x = 0; x < width; x++, at += 3)
        samples[at] = (across[at - up] + 2 * across[at] + across[at + down] + 8) >> 4;
    }
  }
}

/** Converts YCbCr to RGB in place, as JFIF defines it. */
function toRgb(samples: Uint8Array): Uint8Array {
  const pixels = new Uint8ClampedArray(samples.buffer, samples.byteOffset, samples.length);
  for (let at = 0; at < samples.length; at += 3) {
    const luma = samples[at];
    const blue = samples[at + 1] - 128;
    const red = samples[at + 2] - 128;
    pixels[at] = luma + 1.402 * red;
    pixels[at + 1] = luma - 0.344136 * blue - 0.714136 * red;
    pixels[at + 2] = luma + 1.772 * blue;
  }
  return samples;
}
