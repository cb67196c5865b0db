import { SessionLog } from '../../generated/events.js';
import { eventRecord } from '../encoders/wire.js';
import type { Encoded } from '../protocol/jobs.js';
import { EventFile, type Report } from './event-file.js';
import { listInProjector } from './projector-config.js';

interface Entry {
  /**
   * Entries of one lane are always written in order. Each tag is a lane, and all scalars share one.
   */
  lane: string | typeof SCALARS | typeof FENCE | typeof FLUSH;
  /** Appends the entry. Missing while it is still being encoded. */
  append?: () => void;
  /** Whether the entry was waiting at the last tick already. */
  isOverdue?: boolean;
}

const SCALARS = Symbol('scalars');
/** A barrier: it waits for all earlier entries, and all later ones wait for it. */
const FENCE = Symbol('fence');
/** Waits for all earlier entries, but later ones may overtake it. */
const FLUSH = Symbol('flush');

/**
 * Puts one run directory's records in call order, however long each took to encode: TensorBoard
 * erases a tag's later steps when an earlier one arrives after them. Overdue records of other tags
 * may overtake a slow job, so that it cannot keep the whole run off the disk.
 */
export class RunLog {
  readonly #directory: string;
  readonly #reports = new Set<Report>();
  readonly #file: EventFile;
  #queue: Entry[] = [];

  constructor(directory: string) {
    this.#directory = directory;
    this.#file = new EventFile(directory, (error, lost) => this.#report(error, lost));
  }

  /** Adds a writer. */
  join(report: Report, purgeStep?: number): void {
    this.#reports.add(report);
    if (purgeStep !== undefined) {
      const sessionLog = { status: SessionLog.Status.START };
      const start = eventRecord({ step: purgeStep, wallTime: Date.now() / 1000, sessionLog });
      // TensorBoard's Python loader ignores the first START that it sees in a run.
      this.#enqueue({
        lane: FENCE,
        append: () => this.#file.append(Buffer.concat([start, start])),
      });
    }
    this.#file.write();
  }

  /** Removes a writer. Returns true if it was the last one, and the file is now closed. */
  leave(report: Report): boolean {
    this.#reports.delete(report);
    if (this.#reports.size > 0) return false;
    this.#file.close();
    return true;
  }

  /** Adds records of scalars. */
  add(records: Uint8Array): void {
    this.#enqueue({ lane: SCALARS, append: () => this.#file.append(records) });
  }

  /** Keeps a job's place while it is encoded. Resolves when it has been appended. */
  async addWhenReady(tag: string, encoding: Promise<Encoded>): Promise<void> {
    const entry: Entry = { lane: tag };
    this.#enqueue(entry);
    const encoded = await encoding;
    return new Promise((resolve) => {
      entry.append = () => resolve(this.#appendEncoded(encoded));
      this.#advance();
    });
  }

  /** Resolves when all that was added so far has been written, with the error if it could not be. */
  flush(): Promise<Error | undefined> {
    return new Promise((resolve) => {
      this.#enqueue({ lane: FLUSH, append: () => resolve(this.#file.write()) });
    });
  }

  /** Flushes, and reports what cannot be written now as lost. */
  async flushForExit(): Promise<void> {
    if (await this.flush()) this.#file.reportUnwritten();
  }

  /** Lets overdue entries overtake slow ones, and retries the write after a failure. */
  tick(): void {
    const blocked = new Set<Entry['lane']>();
    this.#queue = this.#queue.filter((entry) => {
      const { lane, append, isOverdue } = entry;
      const mayPass =
        lane === FENCE || lane === FLUSH
          ? blocked.size === 0
          : !blocked.has(lane) && !blocked.has(FENCE);
      if (append && isOverdue && mayPass) {
        append();
        return false;
      }
      blocked.add(lane);
      entry.isOverdue = true;
      return true;
    });
    this.#file.write();
  }

  #enqueue(entry: Entry): void {
    this.#queue.push(entry);
    this.#advance();
  }

  #advance(): void {
    while (this.#queue[0]?.append) this.#queue.shift()?.append?.();
  }

  #appendEncoded({ record, projectorEntry }: Encoded): void {
    if (record) this.#file.append(record);
    try {
      if (projectorEntry) listInProjector(this.#directory, projectorEntry);
    } catch (error) {
      this.#report(error, true);
    }
  }

  #report(error: unknown, lost: boolean): void {
    for (const report of this.#reports) report(error, lost);
  }
}
