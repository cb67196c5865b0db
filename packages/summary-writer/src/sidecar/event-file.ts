import { mkdirSync, readdirSync } from 'node:fs';
import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';
import { isEventFileName, OWN_SUFFIX } from '@pkg/shared/event-files';
import { printable } from '@pkg/shared/text';
import { eventRecord } from '../encoders/wire.js';
import { fileNameAfter } from './file-name.js';
import { SharedFile } from './shared-file.js';

/** Reports an error to a writer, and whether it lost data. */
export type Report = (error: unknown, lost: boolean) => void;

/** Records are gathered up to this size, or to the end of the event loop's turn, for one write. */
const BATCH_BYTES = 1024 * 1024;
/** The most that all files together may buffer while they cannot be written. */
const MAX_BACKLOG_BYTES = 64 * 1024 * 1024;
/**
 * Limits how often a new file is started to sort after another process's. Two live processes in one
 * directory would otherwise do that for ever.
 */
const MAX_ROTATIONS = 32;
/** A directory with more entries than this is listed once a second, not before every write. */
const LARGE_DIRECTORY_ENTRIES = 100;

let totalBacklogBytes = 0;

/**
 * Appends to a run directory's event file. While the disk fails, it buffers the records and
 * retries.
 */
export class EventFile {
  readonly #directory: string;
  readonly #report: Report;
  #file: SharedFile | undefined;
  #rotations = 0;
  #nextLookAt = 0;
  #backlog: Uint8Array[] = [];
  #backlogBytes = 0;
  #isScheduled = false;
  #failure: SidelogError | undefined;
  #isDropping = false;

  constructor(directory: string, report: Report) {
    this.#directory = directory;
    this.#report = report;
  }

  /** Queues whole records, which are written soon. */
  append(records: Uint8Array): void {
    if (this.#failure && totalBacklogBytes + records.length > MAX_BACKLOG_BYTES) {
      if (!this.#isDropping) this.#reportLoss('new records are being dropped');
      this.#isDropping = true;
      return;
    }
    this.#backlog.push(records);
    this.#count(records.length);
    // After a failure, only ticks and flushes try again.
    if (this.#failure) return;
    if (this.#backlogBytes >= BATCH_BYTES) this.write();
    else if (!this.#isScheduled) {
      this.#isScheduled = true;
      setImmediate(() => {
        this.#isScheduled = false;
        if (this.#backlogBytes > 0) this.write();
      });
    }
  }

  /** Writes what is queued. If that fails it is kept for another try, and the error is returned. */
  write(): Error | undefined {
    if (this.#file && this.#backlogBytes === 0) return undefined;
    try {
      do {
        const file = this.#currentFile();
        if (this.#backlogBytes > 0) this.#advance(file.append(this.#backlog));
      } while (this.#backlogBytes > 0);
      this.#failure = undefined;
      this.#isDropping = false;
    } catch (cause) {
      if (!this.#failure || codeOf(cause) !== codeOf(this.#failure.cause)) {
        const message = printable(`Cannot write events to ${this.#directory}: ${messageOf(cause)}`);
        this.#failure = new SidelogError('ERR_WRITE_FAILED', message, { cause });
        this.#report(this.#failure, false);
      }
    }
    return this.#failure;
  }

  /** Reports what is queued as lost. */
  reportUnwritten(): void {
    if (this.#backlogBytes > 0) this.#reportLoss(`${this.#backlogBytes} bytes of records are lost`);
  }

  /** Discards what is queued and closes the file. */
  close(): void {
    this.#backlog = [];
    this.#count(-this.#backlogBytes);
    this.#file?.close();
  }

  /**
   * The file to write to. That is the directory's last file if any thread of this process made it,
   * and otherwise a new file that sorts last. So the writer also recovers when the directory was
   * deleted or another process wrote to it.
   */
  #currentFile(): SharedFile {
    const current = this.#file;
    const mayStay = this.#rotations >= MAX_ROTATIONS || performance.now() < this.#nextLookAt;
    if (mayStay && current?.canAppend()) return current;

    mkdirSync(this.#directory, { recursive: true });
    const names = readdirSync(this.#directory);
    if (names.length > LARGE_DIRECTORY_ENTRIES) this.#nextLookAt = performance.now() + 1000;
    const last = names.filter(isEventFileName).sort().at(-1);
    if (current && current.name === last && current.canAppend()) return current;

    const isOwn = last?.endsWith(OWN_SUFFIX);
    const file =
      (last && isOwn && SharedFile.join(this.#directory, last)) ||
      new SharedFile(this.#directory, fileNameAfter(last));
    if (current && last && !isOwn) this.#rotations++;
    current?.close();
    this.#file = file;
    if (file.isEmpty) {
      const header = eventRecord({ wallTime: Date.now() / 1000, fileVersion: 'brain.Event:2' });
      this.#backlog.unshift(header);
      this.#count(header.length);
    }
    return file;
  }

  /** Removes the records that have been written from the queue. */
  #advance(written: number): void {
    this.#count(-written);
    let rest = written;
    let whole = 0;
    while (whole < this.#backlog.length && this.#backlog[whole].length <= rest) {
      rest -= this.#backlog[whole++].length;
    }
    this.#backlog.splice(0, whole);
    if (rest > 0) this.#backlog[0] = this.#backlog[0].subarray(rest);
  }

  #count(bytes: number): void {
    this.#backlogBytes += bytes;
    totalBacklogBytes += bytes;
  }

  #reportLoss(what: string): void {
    this.#report(new SidelogError('ERR_DATA_LOST', `${this.#failure?.message}; ${what}`), true);
  }
}
