// Reads the chunks of a PNG file. Each has a length, a type, its data and a checksum.
import { crc32 } from 'node:zlib';

const SIGNATURE_BYTES = 8;
const BIT_DEPTH_AT = 24;
const COLOUR_TYPE_AT = 25;
const ALPHA_FLAG = 4;
/** The chunks that ask for a colour conversion or a rotation. */
const CONVERTING_CHUNKS = ['iCCP', 'cICP', 'eXIf'];

/**
 * Whether a file is an undamaged PNG of up to 8 bits, with no colour profile or EXIF data. The
 * decoder would silently skip a damaged optional chunk, such as the one that gives transparency.
 *
 * @throws If the file ends within a chunk.
 */
export function isPlainPng(file: Buffer): boolean {
  if (file[BIT_DEPTH_AT] > 8) return false;
  for (let at = SIGNATURE_BYTES; ; ) {
    const checksumAt = at + 8 + file.readUInt32BE(at);
    if (file.readUInt32BE(checksumAt) !== crc32(file.subarray(at + 4, checksumAt))) return false;
    const type = file.toString('latin1', at + 4, at + 8);
    if (CONVERTING_CHUNKS.includes(type)) return false;
    if (type === 'IEND') return true;
    at = checksumAt + 4;
  }
}

/** It may be true for an opaque picture, whose data happens to spell the chunk's name. */
export function mayBeTransparent(png: Buffer): boolean {
  return (png[COLOUR_TYPE_AT] & ALPHA_FLAG) !== 0 || png.includes('tRNS');
}
