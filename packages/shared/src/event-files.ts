import { open } from 'node:fs/promises';
import { hostname } from 'node:os';
import { SidelogError } from './errors.js';
import {
  FOOTER_BYTES,
  HEADER_BYTES,
  lengthCrc,
  MAX_PAYLOAD_BYTES,
  maskedCrc32c,
} from './records.js';
import { printable } from './text.js';

const CHUNK_BYTES = 256 * 1024;

/**
 * The suffix of this process's event file names. It is the same on all its threads, and unique to
 * the process.
 */
export const OWN_SUFFIX: string = `.${hostname().replace(/[^\w.-]/g, '_')}.${process.pid}.${Math.round(performance.timeOrigin)}`;

/** TensorBoard reads every file whose name contains "tfevents", whatever else the name says. */
export function isEventFileName(name: string): boolean {
  return name.includes('tfevents');
}

/** Consecutive whole records whose checksums have been verified. */
export interface RecordBatch {
  /** Where the batch starts in the file. */
  offset: number;
  /**
   * The records, framing included. The reader does not reuse this memory, so the caller may keep
   * it.
   */
  bytes: Buffer;
  /** Where each record ends in `bytes`; the next one starts there. */
  ends: number[];
}

/**
 * Reads a file's whole records, from the record boundary `start` to the file's size at the call.
 * A truncated tail is normal, since the file may be growing, and ends the stream quietly.
 *
 * @throws `ERR_CORRUPT_RECORD` with the file and offset, after all the good records before it.
 */
export async function* readRecordBatches(
  path: string,
  start = 0,
  { checksPayloads = true }: { checksPayloads?: boolean } = {},
): AsyncGenerator<RecordBatch> {
  const file = await open(path);
  try {
    const { size } = await file.stat();
    // `needed` is the fewest bytes that the next record is known to take.
    for (let offset = start, needed = HEADER_BYTES; offset + needed <= size; ) {
      const chunk = Buffer.allocUnsafe(Math.min(Math.max(needed, CHUNK_BYTES), size - offset));
      const { bytesRead } = await file.read(chunk, 0, chunk.length, offset);
      if (bytesRead < needed) return;
      const scan = scanRecords(chunk.subarray(0, bytesRead), checksPayloads);
      const length = scan.ends.at(-1) ?? 0;
      if (length > 0) yield { offset, bytes: chunk.subarray(0, length), ends: scan.ends };
      offset += length;
      if ('damage' in scan) throw corruptRecord(path, offset, scan.damage);
      needed = scan.needed;
    }
  } finally {
    await file.close();
  }
}

/** The error for a record that cannot be trusted. */
export function corruptRecord(path: string, offset: number, damage: string): SidelogError {
  return new SidelogError(
    'ERR_CORRUPT_RECORD',
    `${printable(path)}: the record at byte ${offset} ${damage}`,
  );
}

type Scan = { ends: number[] } & ({ needed: number } | { damage: string });

function scanRecords(
  { buffer, byteOffset, length: size }: Uint8Array,
  checksPayloads: boolean,
): Scan {
  const view = new DataView(buffer, byteOffset, size);
  const ends: number[] = [];
  let start = 0;
  while (start + HEADER_BYTES <= size) {
    const length = view.getUint32(start, true);
    if (view.getUint32(start + 4, true) !== 0 || length > MAX_PAYLOAD_BYTES) {
      return { ends, damage: `claims an absurd length, ${view.getBigUint64(start, true)} bytes` };
    }
    if (view.getUint32(start + 8, true) !== lengthCrc(length)) {
      return { ends, damage: 'has a bad checksum on its length' };
    }
    const end = start + HEADER_BYTES + length + FOOTER_BYTES;
    if (end > size) return { ends, needed: end - start };
    const payload =
      checksPayloads && new Uint8Array(buffer, byteOffset + start + HEADER_BYTES, length);
    if (payload && view.getUint32(end - FOOTER_BYTES, true) !== maskedCrc32c(payload)) {
      return { ends, damage: 'has a bad checksum on its payload' };
    }
    ends.push(end);
    start = end;
  }
  return { ends, needed: HEADER_BYTES };
}
