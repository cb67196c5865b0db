// TFRecord framing: length (u64), checksum of the length (u32), payload, checksum of the payload
// (u32), all little-endian.
import crc32c from 'crc-32/crc32c.js';

/** The bytes of a record before its payload. */
export const HEADER_BYTES = 12;
/** The bytes of a record after its payload. */
export const FOOTER_BYTES = 4;
/** Protocol buffers end at 2 GiB, so a longer payload can only be damage. */
export const MAX_PAYLOAD_BYTES: number = 2 ** 31 - 1;

/** CRC32C, rotated and offset the way TFRecord stores it. */
export function maskedCrc32c(bytes: Uint8Array): number {
  const crc = crc32c.buf(bytes, 0);
  return (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
}

const lengthField = new Uint8Array(8);
const lengthView = new DataView(lengthField.buffer);
// Most records are short and their lengths repeat, so those checksums are worked out once.
const shortLengthCrcs = new Uint32Array(4096);

/** The checksum that a header must carry for a payload of this length. */
export function lengthCrc(length: number): number {
  const isShort = length < shortLengthCrcs.length;
  if (isShort && shortLengthCrcs[length] !== 0) return shortLengthCrcs[length];
  lengthView.setUint32(0, length, true);
  const crc = maskedCrc32c(lengthField);
  if (isShort) shortLengthCrcs[length] = crc;
  return crc;
}

/**
 * Writes the header and footer around a payload that already lies in `view`, at
 * `start + HEADER_BYTES`. Returns the offset just past the record.
 */
export function sealRecord(view: DataView, start: number, payload: Uint8Array): number {
  const footer = start + HEADER_BYTES + payload.length;
  view.setUint32(start, payload.length, true);
  view.setUint32(start + 4, 0, true);
  view.setUint32(start + 8, lengthCrc(payload.length), true);
  view.setUint32(footer, maskedCrc32c(payload), true);
  return footer + FOOTER_BYTES;
}

/** Frames one payload as a record, in memory of its own that may be transferred. */
export function frameRecord(payload: Uint8Array): Uint8Array<ArrayBuffer> {
  const record = new Uint8Array(HEADER_BYTES + payload.length + FOOTER_BYTES);
  record.set(payload, HEADER_BYTES);
  sealRecord(new DataView(record.buffer), 0, payload);
  return record;
}
