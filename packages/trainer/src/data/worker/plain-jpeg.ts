// Reads the segments of a JPEG file. Section B.2 of ITU-T T.81 has their layout.
import { type HuffmanTable, huffmanTable, isCompleteScan, type ScanLayout } from './jpeg-scan.js';

const Marker = {
  baselineFrame: 0xffc0,
  huffmanTables: 0xffc4,
  scan: 0xffda,
  quantisationTables: 0xffdb,
  restartInterval: 0xffdd,
  firstApplication: 0xffe0,
  exif: 0xffe1,
  profile: 0xffe2,
  adobe: 0xffee,
  lastApplication: 0xffef,
  comment: 0xfffe,
} as const;

const SRGB_NAME = 'sRGB IEC61966-2.1\0';
const EXIF_START = 'Exif\0\0';
const ORIENTATION_TAG = 0x112;
const ADOBE_YCBCR = 1;
/** A component's sampling factors are one byte: a hexadecimal digit across, and one down. */
const ONE_BY_ONE = 0x11;
/** With chroma at 1×1, these are 4:4:4, 4:2:2, 4:4:0 and 4:2:0. */
const LUMA_SAMPLINGS = [ONE_BY_ONE, 0x21, 0x12, 0x22];

/**
 * Whether a file is an upright baseline JPEG, grey or YCbCr in sRGB, with all its coded data.
 *
 * @throws If the file ends within its segments, or its EXIF data is malformed.
 */
export function isPlainJpeg(file: Buffer): boolean {
  const tables: HuffmanTable[] = [];
  let frame: Buffer | undefined;
  let restartInterval = 0;
  for (let at = 2; ; ) {
    const [marker, end] = [file.readUInt16BE(at), at + 2 + file.readUInt16BE(at + 2)];
    const body = file.subarray(at + 4, end);
    at = end;
    if (marker === Marker.scan) {
      const layout = frame && isPlainFrame(frame) && layoutOf(frame, body, tables);
      return !!layout && isCompleteScan(file.subarray(end), { ...layout, restartInterval });
    }
    if (marker === Marker.baselineFrame) frame = body;
    else if (marker === Marker.huffmanTables) readTables(body, tables);
    else if (marker === Marker.restartInterval) restartInterval = body.readUInt16BE(0);
    else if (!isPlainSegment(marker, body)) return false;
  }
}

function isPlainSegment(marker: number, body: Buffer): boolean {
  if (marker === Marker.exif && body.indexOf(EXIF_START) === 0)
    return isUpright(body.subarray(EXIF_START.length));
  if (marker === Marker.profile) return body.includes(SRGB_NAME);
  if (marker === Marker.adobe) return body[11] === ADOBE_YCBCR;
  const isApplication = marker >= Marker.firstApplication && marker <= Marker.lastApplication;
  return isApplication || marker === Marker.comment || marker === Marker.quantisationTables;
}

/** Whether EXIF data, which is laid out as a TIFF file, asks for no rotation or mirroring. */
function isUpright(tiff: Buffer): boolean {
  const view = new DataView(tiff.buffer, tiff.byteOffset, tiff.length);
  const isLittleEndian = tiff.toString('latin1', 0, 2) === 'II';
  // The first directory has a count, and then entries of 12 bytes: tag, type, count and value.
  const directory = view.getUint32(4, isLittleEndian);
  for (let index = 0; index < view.getUint16(directory, isLittleEndian); index++) {
    const entry = directory + 2 + 12 * index;
    if (view.getUint16(entry, isLittleEndian) === ORIENTATION_TAG)
      return view.getUint16(entry + 8, isLittleEndian) === 1;
  }
  return true;
}

function isPlainFrame(frame: Buffer): boolean {
  const [components, firstId, luma, blue, red] = [5, 6, 7, 10, 13].map((at) => frame[at]);
  if (components === 1) return luma === ONE_BY_ONE;
  // A file that stores RGB names its components by letter.
  const isYCbCr = components === 3 && firstId <= 1;
  // libjpeg does not interpolate the chroma of so narrow a picture, so the decoders would differ.
  const isWide = frame.readUInt16BE(3) > 4;
  return isYCbCr && isWide && LUMA_SAMPLINGS.includes(luma) && blue === ONE_BY_ONE && red === blue;
}

/** Stores a segment's Huffman tables by their first byte: 0x0n for DC table n, 0x1n for AC. */
function readTables(body: Buffer, tables: HuffmanTable[]): void {
  for (let at = 0; at < body.length; ) {
    const counts = body.subarray(at + 1, at + 17);
    const end = at + 17 + counts.reduce((total, count) => total + count);
    tables[body[at]] = huffmanTable(counts, body.subarray(at + 17, end), body[at] < 0x10);
    at = end;
  }
}

/** Returns `undefined` if the components are in separate scans. */
function layoutOf(
  frame: Buffer,
  scan: Buffer,
  tables: HuffmanTable[],
): Omit<ScanLayout, 'restartInterval'> | undefined {
  const [components, across, down] = [frame[5], frame[7] >> 4, frame[7] & 15];
  if (scan[0] !== components) return undefined;
  const blocks: ScanLayout['blocks'][number][] = [];
  for (let component = 0; component < components; component++) {
    const numbers = scan[2 + 2 * component];
    for (let count = component === 0 ? across * down : 1; count > 0; count--)
      blocks.push({ dc: tables[numbers >> 4], ac: tables[0x10 | (numbers & 15)] });
  }
  const [height, width] = [frame.readUInt16BE(1), frame.readUInt16BE(3)];
  return { units: Math.ceil(height / (8 * down)) * Math.ceil(width / (8 * across)), blocks };
}
