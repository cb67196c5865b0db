// Reads the segments of a JPEG file. Section B.2 of ITU-T T.81 has their layout.
import { type HuffmanTable, holdsExactly, huffmanTable, type ScanLayout } from './jpeg-scan.js';

const Marker = {
  baselineFrame: 0xffc0,
  huffmanTables: 0xffc4,
  scan: 0xffda,
  quantisationTables: 0xffdb,
  restartInterval: 0xffdd,
  firstApplication: 0xffe0,
  profile: 0xffe2,
  adobe: 0xffee,
} as const;

const SRGB_NAME = 'sRGB IEC61966-2.1\0';
const ADOBE_YCBCR = 1;
/** The samples across and down that a component has in each coded unit, a hexadecimal digit each. */
const FULL_SAMPLING = 0x11;
const LUMA_SAMPLINGS = [FULL_SAMPLING, 0x21, 0x12, 0x22];

/**
 * Whether a file is a baseline JPEG, grey or in sRGB as YCbCr, with all its coded data.
 *
 * @throws If it ends within its segments.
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
      return !!layout && holdsExactly(file.subarray(end), { ...layout, restartInterval });
    }
    if (marker === Marker.baselineFrame) frame = body;
    else if (marker === Marker.huffmanTables) readTables(body, tables);
    else if (marker === Marker.restartInterval) restartInterval = body.readUInt16BE(0);
    else if (!isPlainSegment(marker, body)) return false;
  }
}

function isPlainSegment(marker: number, body: Buffer): boolean {
  if (marker === Marker.profile) return body.includes(SRGB_NAME);
  if (marker === Marker.adobe) return body[11] === ADOBE_YCBCR;
  return marker === Marker.quantisationTables || marker >= Marker.firstApplication;
}

function isPlainFrame(frame: Buffer): boolean {
  const [components, firstId, luma, blue, red] = [5, 6, 7, 10, 13].map((at) => frame[at]);
  if (components === 1) return luma === FULL_SAMPLING;
  // A file that stores RGB names its components by letter.
  const isYCbCr = components === 3 && firstId <= 1;
  // libjpeg does not interpolate the colours of a picture that is only a few pixels wide.
  const isWide = frame.readUInt16BE(3) > 4;
  return (
    isYCbCr && isWide && LUMA_SAMPLINGS.includes(luma) && blue === FULL_SAMPLING && red === blue
  );
}

/** Adds a segment's tables by their byte of kind and number. */
function readTables(body: Buffer, tables: HuffmanTable[]): void {
  for (let at = 0; at < body.length; ) {
    const counts = body.subarray(at + 1, at + 17);
    const end = at + 17 + counts.reduce((total, count) => total + count);
    tables[body[at]] = huffmanTable(counts, body.subarray(at + 17, end), body[at] < 0x10);
    at = end;
  }
}

/** Gives nothing if the components are in scans of their own. */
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
