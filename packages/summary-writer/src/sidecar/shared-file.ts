// The threads of a process append to one event file, and share no memory in which to keep a lock.
// A full disk can leave half of one thread's record at the end, and whatever followed that would
// be unreadable. So each thread looks at the end before it appends, and afterwards at where its
// bytes went.
import { closeSync, fstatSync, openSync, readSync, statSync, writevSync } from 'node:fs';
import { join } from 'node:path';
import { FOOTER_BYTES, HEADER_BYTES, lengthCrc } from '@pkg/shared/records';

/** A sweep may have more runs open than the process may have descriptors. */
const MAX_DESCRIPTORS = 64;
/**
 * Above this size, starting a new file is quicker than scanning the old one for the end of its
 * records.
 */
const MAX_JOIN_BYTES = 16 * 1024 * 1024;
const SCAN_BYTES = 256 * 1024;
/** How many milliseconds another thread gets to finish the record that it is writing. */
const PARTIAL_RECORD_WAIT_MS = 100;

/** The open files, the least recently used first. */
const descriptors = new Map<SharedFile, number>();
const neverSet = new Int32Array(new SharedArrayBuffer(4));

/** An event file that other threads may append to as well. */
export class SharedFile {
  readonly name: string;
  readonly #path: string;
  readonly #inode: number;
  /** Up to here the file is known to hold whole records. */
  #end = 0;
  /** How many bytes of this thread's next record a partial write has left after {@link #end}. */
  #tornBytes = 0;
  #isDamaged = false;

  /** Opens the file, and makes it if need be. */
  constructor(directory: string, name: string) {
    this.name = name;
    this.#path = join(directory, name);
    this.#inode = fstatSync(this.#descriptor()).ino;
  }

  /** Opens a file that this process has written to before, if it can be appended to. */
  static join(directory: string, name: string): SharedFile | undefined {
    if (statSync(join(directory, name)).size > MAX_JOIN_BYTES) return undefined;
    const file = new SharedFile(directory, name);
    if (file.canAppend()) return file;
    file.close();
    return undefined;
  }

  get isEmpty(): boolean {
    return this.#end === 0;
  }

  /**
   * Whether the file is still at its path, and ends in a whole record or in this thread's partial
   * one.
   */
  canAppend(): boolean {
    for (let waitedMs = 0; !this.#isDamaged && waitedMs < PARTIAL_RECORD_WAIT_MS; waitedMs++) {
      const stats = statSync(this.#path, { throwIfNoEntry: false });
      if (stats?.ino !== this.#inode || stats.size < this.#end) return false;
      if (stats.size === this.#end + this.#tornBytes) return true;
      if (this.#tornBytes > 0) return false;
      this.#end = this.#endOfRecords(this.#end, stats.size);
      if (this.#end === stats.size) return true;
      Atomics.wait(neverSet, 0, 0, 1);
    }
    return false;
  }

  /**
   * Makes one write, straight after {@link canAppend}. Each chunk holds whole records.
   *
   * @returns The bytes of the records that can now be read. The next call must start with the rest.
   */
  append([first, ...others]: Uint8Array[]): number {
    const fd = this.#descriptor();
    const expectedAt = this.#end + this.#tornBytes;
    const head = first.subarray(this.#tornBytes);
    const written = writevSync(fd, [head, ...others]);
    const { size } = fstatSync(fd);
    if (size !== expectedAt + written) {
      const at = expectedAt + this.#read(expectedAt, size).indexOf(head.subarray(0, written));
      if (at !== expectedAt) {
        this.#isDamaged = this.#tornBytes > 0 || this.#endOfRecords(expectedAt, at) !== at;
        if (this.#isDamaged) return 0;
        this.#end = at;
      }
    }
    const stored = this.#tornBytes + written;
    const whole = wholeBytes([first, ...others], stored);
    this.#end += whole;
    this.#tornBytes = stored - whole;
    return whole;
  }

  /** Closes the descriptor. A later call opens the file again. */
  close(): void {
    const fd = descriptors.get(this);
    if (fd === undefined) return;
    descriptors.delete(this);
    closeSync(fd);
  }

  #descriptor(): number {
    const fd = descriptors.get(this) ?? openSync(this.#path, 'a');
    descriptors.delete(this);
    descriptors.set(this, fd);
    if (descriptors.size > MAX_DESCRIPTORS) descriptors.keys().next().value?.close();
    return fd;
  }

  /** Follows the records from `start`, and gives the end of the last one that fits before `limit`. */
  #endOfRecords(start: number, limit: number): number {
    let end = start;
    while (end + HEADER_BYTES <= limit) {
      const chunk = this.#read(end, Math.min(end + SCAN_BYTES, limit));
      let at = 0;
      while (at + HEADER_BYTES <= chunk.length) {
        const length = chunk.readUInt32LE(at);
        const next = at + HEADER_BYTES + length + FOOTER_BYTES;
        if (chunk.readUInt32LE(at + 8) !== lengthCrc(length) || end + next > limit) return end + at;
        at = next;
      }
      if (at === 0) break;
      end += at;
    }
    return end;
  }

  #read(start: number, end: number): Buffer {
    const bytes = Buffer.allocUnsafe(Math.max(0, end - start));
    const fd = openSync(this.#path, 'r');
    try {
      return bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, start));
    } finally {
      closeSync(fd);
    }
  }
}

/** How many of the chunks' first `count` bytes belong to complete records. */
function wholeBytes(chunks: Uint8Array[], count: number): number {
  let whole = 0;
  for (const { buffer, byteOffset, length } of chunks) {
    if (whole + length <= count) {
      whole += length;
      continue;
    }
    const view = new DataView(buffer, byteOffset, length);
    for (let at = 0; ; ) {
      const next = at + HEADER_BYTES + view.getUint32(at, true) + FOOTER_BYTES;
      if (whole + next > count) return whole + at;
      at = next;
    }
  }
  return whole;
}
