import { createHash } from 'node:crypto';

export const MIB: number = 2 ** 20;
/** The size of a part, and the most that one request downloads. The AWS CLI uses the same. */
export const PART_BYTES: number = 8 * MIB;
const MAX_PARTS = 10_000;

/** The bytes from `start` up to, but not including, `end`. */
export interface Range {
  start: number;
  end: number;
}

/** Cuts a range into pieces of `size`; the last may be shorter. */
export function split({ start, end }: Range, size: number = PART_BYTES): Range[] {
  return Array.from({ length: Math.max(0, Math.ceil((end - start) / size)) }, (_, i) => ({
    start: start + i * size,
    end: Math.min(start + (i + 1) * size, end),
  }));
}

/** The parts that an object of this size is uploaded in. */
export function partsOf(size: number): Range[] {
  return split({ start: 0, end: size }, Math.max(PART_BYTES, Math.ceil(size / MAX_PARTS)));
}

/** An ETag without its quotes. Mostly it is the MD5 of the bytes, in hex. */
export function bareEtag(etag: string | undefined): string {
  return etag?.replaceAll('"', '') ?? '';
}

/** The usual ETag of an object that was uploaded in parts with these MD5s, in hex. */
export function etagOfParts(md5s: string[]): string {
  return `${createHash('md5').update(md5s.join(''), 'hex').digest('hex')}-${md5s.length}`;
}
