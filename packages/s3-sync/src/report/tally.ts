import type { Progress, TransferSummary } from '../caller/options.js';

/** Counts what a transfer does, for its progress and its summary. */
export class Tally {
  readonly #onProgress: ((progress: Progress) => void) | undefined;
  readonly #paths = new Set<string>();
  readonly #notes = new Set<string>();
  #bytes = 0;
  #totalBytes = 0;

  constructor(onProgress?: (progress: Progress) => void) {
    this.#onProgress = onProgress;
  }

  get summary(): TransferSummary {
    return { files: this.#paths.size, bytes: this.#bytes, notes: [...this.#notes] };
  }

  /** Adds to the bytes that are expected to be transferred. A negative count takes some back. */
  expect(bytes: number): void {
    this.#totalBytes += bytes;
  }

  moved(path: string, bytes: number): void {
    this.#paths.add(path);
    this.#bytes += bytes;
    this.#totalBytes = Math.max(this.#totalBytes, this.#bytes);
    this.#onProgress?.({
      files: this.#paths.size,
      bytes: this.#bytes,
      totalBytes: this.#totalBytes,
    });
  }

  /** Adds a line to the summary, and returns whether it is new. */
  note(line: string): boolean {
    return !this.#notes.has(line) && Boolean(this.#notes.add(line));
  }
}
