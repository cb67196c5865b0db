import prettyBytes from 'pretty-bytes';
import type { Progress } from '../caller/options.js';

const REDRAW_MS = 100;
const LINE_MS = 5000;

export function amount({ files, bytes }: Omit<Progress, 'totalBytes'>): string {
  return `${files} ${files === 1 ? 'file' : 'files'}, ${prettyBytes(bytes)}`;
}

/** Shows progress on standard error: one redrawn line on a terminal, occasional lines elsewhere. */
export class ProgressLine {
  #shownMs = Number.NEGATIVE_INFINITY;

  show(progress: Progress): void {
    const { isTTY } = process.stderr;
    const isCaughtUp = isTTY && progress.bytes === progress.totalBytes;
    if (!isCaughtUp && performance.now() - this.#shownMs < (isTTY ? REDRAW_MS : LINE_MS)) return;
    this.#shownMs = performance.now();
    this.clear();
    process.stderr.write(
      `${amount(progress)} of ${prettyBytes(progress.totalBytes)}${isTTY ? '' : '\n'}`,
    );
  }

  /** Makes way for other output. */
  clear(): void {
    if (!process.stderr.isTTY) return;
    process.stderr.cursorTo(0);
    process.stderr.clearLine(0);
  }
}
