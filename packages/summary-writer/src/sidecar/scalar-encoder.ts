// Building and encoding three objects for each scalar would take most of the sidecar's time. So
// protobufjs encodes each tag's entry once, as a template, and only the numbers are written here.
import { FOOTER_BYTES, HEADER_BYTES, sealRecord } from '@pkg/shared/records';
import { Summary } from '../../generated/events.js';
import { metadata } from '../encoders/wire.js';

/** A tag's entry in a Summary message, and where its float goes. */
export interface ScalarTemplate {
  bytes: Uint8Array;
  valueOffset: number;
}

export function scalarTemplate(tag: string, description?: string): ScalarTemplate {
  const entry = {
    tag,
    metadata: description === undefined ? null : metadata('scalars', { description }),
  };
  const [bytes, marked] = [0, Number.NaN].map((simpleValue) =>
    Uint8Array.from(Summary.encode({ value: [{ ...entry, simpleValue }] }).finish()),
  );
  // Zero and NaN differ in a float's last byte.
  return { bytes, valueOffset: bytes.findLastIndex((byte, i) => byte !== marked[i]) - 3 };
}

// The keys of Event's fields: number << 3 | wire type.
const WALL_TIME_KEY = (1 << 3) | 1;
const STEP_KEY = (2 << 3) | 0;
const SUMMARY_KEY = (5 << 3) | 2;
/** More than the framing and the three fields around a summary's entries can take. */
const MAX_OVERHEAD_BYTES = HEADER_BYTES + FOOTER_BYTES + 32;

/** Turns scalars into records. Neighbours with one step and wall time share an event. */
export class ScalarEncoder {
  #bytes = new Uint8Array(0);
  #view = new DataView(this.#bytes.buffer);
  #end = 0;
  // The event that is being filled.
  #recordStart = 0;
  #entriesStart = 0;
  #step = 0;
  #wallTime = 0;

  get isEmpty(): boolean {
    return this.#end === 0;
  }

  add({ bytes, valueOffset }: ScalarTemplate, value: number, step: number, wallTime: number): void {
    const needed = this.#end + bytes.length + 2 * MAX_OVERHEAD_BYTES;
    if (needed > this.#bytes.length) this.#grow(needed);
    if (this.isEmpty || step !== this.#step || wallTime !== this.#wallTime) {
      if (!this.isEmpty) this.#endEvent();
      this.#startEvent(step, wallTime);
    }
    this.#bytes.set(bytes, this.#end);
    this.#view.setFloat32(this.#end + valueOffset, value, true);
    this.#end += bytes.length;
  }

  /** Gives the records made since the last call. */
  take(): Uint8Array {
    this.#endEvent();
    const records = Buffer.from(this.#bytes.subarray(0, this.#end));
    this.#end = 0;
    return records;
  }

  #startEvent(step: number, wallTime: number): void {
    this.#recordStart = this.#end;
    this.#step = step;
    this.#wallTime = wallTime;
    let at = this.#end + HEADER_BYTES;
    this.#bytes[at] = WALL_TIME_KEY;
    this.#view.setFloat64(at + 1, wallTime, true);
    at += 9;
    if (step !== 0) {
      this.#bytes[at] = STEP_KEY;
      at = writeVarint(this.#bytes, at + 1, step);
    }
    this.#bytes[at] = SUMMARY_KEY;
    // One byte is reserved for the summary's length. If the length needs more, the entries are
    // moved.
    this.#entriesStart = at + 2;
    this.#end = at + 2;
  }

  #endEvent(): void {
    const start = this.#entriesStart;
    const length = this.#end - start;
    const shift = Math.floor((31 - Math.clz32(length)) / 7);
    if (shift > 0) this.#bytes.copyWithin(start + shift, start, this.#end);
    writeVarint(this.#bytes, start - 1, length);
    const payload = this.#bytes.subarray(this.#recordStart + HEADER_BYTES, this.#end + shift);
    this.#end = sealRecord(this.#view, this.#recordStart, payload);
  }

  #grow(needed: number): void {
    const bytes = new Uint8Array(2 * needed);
    bytes.set(this.#bytes);
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer);
  }
}

/** Writes a safe integer as a 64-bit two's-complement varint, and returns where it ends. */
function writeVarint(bytes: Uint8Array, start: number, value: number): number {
  let low = value >>> 0;
  let high = Math.floor(value / 2 ** 32) >>> 0;
  let at = start;
  while (high !== 0 || low > 0x7f) {
    bytes[at++] = low | 0x80;
    low = ((low >>> 7) | (high << 25)) >>> 0;
    high >>>= 7;
  }
  bytes[at] = low;
  return at + 1;
}
