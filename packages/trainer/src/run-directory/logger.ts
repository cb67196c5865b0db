import { appendFileSync, closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { clearLine, cursorTo } from 'node:readline';
import { messageOf } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';

/** Writes to the console and to the run's text logs. On ranks other than 0 it does nothing. */
export interface Logger {
  /** Prints a line and keeps it in `<timestamp>.log`. */
  info(line: string): void;
  /** The same, on the standard error stream and even under `quiet`. */
  warn(line: string): void;
  /** Like {@link info}, but not printed while a status line shows the same information. */
  progress(line: string): void;
  /** Appends a line to `<timestamp>.jsonl`. */
  json(record: Record<string, unknown>): void;
  /** Shows a line below all others on a terminal. An empty one removes it. */
  status(line: string): void;
}

const ignore = (): void => {};

export const SILENT_LOGGER: Logger = {
  info: ignore,
  warn: ignore,
  progress: ignore,
  json: ignore,
  status: ignore,
};

/** The time in UTC, as a name that sorts: `20270102-041157`. */
export function timestamp(): string {
  return new Date().toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
}

/** The logger of rank 0. Its writes are synchronous, so that no way of ending loses a line. */
export class FileLogger implements Logger {
  readonly #path: string | undefined;
  readonly #quiet: boolean;
  readonly #files = new Map<string, number>();
  #status = '';
  #failing = false;

  /** Without a directory it only prints. */
  constructor(directory: string | undefined, quiet: boolean) {
    this.#path = directory && join(directory, timestamp());
    this.#quiet = quiet;
  }

  info(line: string): void {
    this.#log(line, this.#quiet ? undefined : console.log);
  }

  warn(line: string): void {
    this.#log(`Warning: ${line}`, console.warn);
  }

  progress(line: string): void {
    this.#log(line, this.#quiet || this.#status ? undefined : console.log);
  }

  json(record: Record<string, unknown>): void {
    // JSON has no NaN or infinity, and `null` would hide which it was.
    const text = JSON.stringify(record, (_, value) =>
      typeof value === 'number' && !Number.isFinite(value) ? String(value) : value,
    );
    this.#append('.jsonl', text);
  }

  status(line: string): void {
    const { stdout } = process;
    if (this.#quiet || !stdout.isTTY || line === this.#status) return;
    this.#status = line;
    cursorTo(stdout, 0);
    // A line that wrapped could not be redrawn.
    stdout.write(printable(line).slice(0, (stdout.columns || 80) - 1));
    clearLine(stdout, 1);
  }

  close(): void {
    this.status('');
    for (const file of this.#files.values()) closeSync(file);
    this.#files.clear();
  }

  #log(line: string, print: ((text: string) => void) | undefined): void {
    const text = printable(line);
    if (print) {
      const status = this.#status;
      this.status('');
      print(text);
      this.status(status);
    }
    this.#append('.log', `${new Date().toISOString()} ${text}`);
  }

  #append(extension: string, line: string): void {
    if (this.#path === undefined) return;
    try {
      const file = this.#files.get(extension) ?? openSync(this.#path + extension, 'a');
      this.#files.set(extension, file);
      appendFileSync(file, `${line}\n`);
      this.#failing = false;
    } catch (error) {
      if (!this.#failing) process.emitWarning(`The text log is losing lines: ${messageOf(error)}`);
      this.#failing = true;
    }
  }
}
