import { rmSync } from 'node:fs';
import { join, posix } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { MirrorOptions } from '@pkg/s3-sync';
import { incomplete, parseLocation, partialMirror } from '@pkg/s3-sync/internal';
import { codeOf, messageOf } from '@pkg/shared/errors';
import type { SummaryWriter } from '@pkg/summary-writer';
import { Deadline } from './deadline.js';
import { openWriters, reserveNames, type Writers } from './events.js';
import { FileThread, type Remote } from './file-thread.js';
import { Lease } from './lease.js';
import { lockFile } from './lock-file.js';
import type { Place } from './place.js';
import { claimSubRun, newestSubRun, RESUMABLE } from './sub-run.js';
import type * as Prefix from './worker/prefix.js';

/** A lease that is not given back in this time is left to expire. */
const RELEASE_MS = 3000;

interface Options {
  warn(line: string): void;
  /**
   * Giving this acquires the leases that keep other live runs out. It is called if one still takes
   * over.
   */
  onTakenOver?(error: Error): void;
  /**
   * `exclude` is what the directory's owner uploads itself, and `last` what the mirror sends last.
   */
  mirroring?: Pick<MirrorOptions, 'exclude' | 'last'>;
  deadline?: Deadline;
}

/** Which run the events belong to. */
export type Start =
  /** A new one. With `resume`, it replaces an attempt that died before its first checkpoint. */
  | { kind: 'new'; resume: boolean; earliest?: string }
  /** An earlier one, by default the newest. Its points from `purgeStep` on are logged again. */
  | { kind: 'continued'; subRun?: string; purgeStep?: number };

/** The events of a run. */
export interface Events {
  readonly writer: SummaryWriter;
  /** Their folder: `''`, or after earlier runs `'run-2'` and so on. */
  readonly subRun: string;
  readonly purgeStep: number | undefined;
}

/** A directory of logs and its prefix in S3. It owns their writer, mirror, sub-run and leases. */
export class RunDirectory {
  readonly place: Place;
  readonly thread: FileThread = new FileThread();
  /** The paths of the files that were in S3 when it opened. */
  stored: string[] = [];
  /** Settles when the events of the run that is continued have been fetched. It never rejects. */
  history: Promise<void> = Promise.resolve();
  readonly #options: Options;
  readonly #deadline: Deadline;
  readonly #mirror: ReturnType<typeof partialMirror> | undefined;
  readonly #prefix: Remote<typeof Prefix>;
  #lock: Lease | undefined;
  #holdsPrefix = false;
  #writers: Writers | undefined;
  /** The path of the run's {@link RESUMABLE} file, until it has been removed. */
  #marker: string | undefined;
  #uploadFailure: unknown;

  private constructor(place: Place, options: Options) {
    const { s3Dir, s3Options } = place;
    this.place = place;
    this.#options = options;
    this.#deadline = options.deadline ?? new Deadline();
    const { exclude = [], last } = options.mirroring ?? {};
    this.#mirror = s3Dir ? partialMirror(s3Dir, { ...s3Options, last }, exclude) : undefined;
    this.#prefix = this.thread.load(new URL('./worker/prefix.js', import.meta.url));
  }

  /**
   * @throws `ERR_IN_USE` if `onTakenOver` is given and a live run holds the directory or the
   * prefix.
   */
  static async open(place: Place, options: Options): Promise<RunDirectory> {
    const directory = new RunDirectory(place, options);
    try {
      await directory.#open();
      return directory;
    } catch (error) {
      await directory.close();
      throw error;
    }
  }

  async startEvents(start: Start): Promise<Events> {
    const { place, stored } = this;
    let subRun: string;
    let purgeStep: number | undefined;
    if (start.kind === 'new') {
      const claim = claimSubRun(place, stored, start.resume, start.earliest);
      [subRun, purgeStep] = [claim.subRun, claim.isRetry ? 0 : undefined];
    } else [subRun, purgeStep] = [start.subRun ?? newestSubRun(place, stored), start.purgeStep];
    this.#marker = posix.join(subRun, RESUMABLE);

    if (stored.length > 0 && (start.kind === 'continued' || start.resume)) this.#fetchHistory();
    this.#writers = await openWriters(
      { logDir: place.workDir, mirror: this.#mirror, purgeStep },
      subRun,
    );
    // Sync now, because a timed sync skips a file as new as the marker and would send the events
    // without it.
    if (this.#mirror && start.kind === 'new' && start.resume) void this.sync();
    return { writer: this.#writers.writer, subRun, purgeStep };
  }

  /** Waits until all events so far are on disk. The writer reports its own errors. */
  async flush(): Promise<void> {
    await this.#writers?.root.flush().catch(() => {});
  }

  /** Waits until all logs so far are in S3. The mirror reports its own errors. */
  async sync(): Promise<void> {
    await this.#writers?.root.sync().catch(() => {});
  }

  /**
   * Removes the {@link RESUMABLE} marker. Once a run has a checkpoint, no fresh start may replace
   * its curves.
   */
  keepEvents(): void {
    const marker = this.#marker;
    if (marker === undefined) return;
    this.#marker = undefined;
    rmSync(join(this.place.workDir, marker), { force: true });
    // A removal that fails is tried again by later syncs.
    if (this.#mirror) this.#writers?.root.sync({ remove: [marker] }).catch(() => {});
  }

  /** @throws `ERR_IN_USE` if another run has taken over the directory, or with `'s3'` the prefix. */
  async confirmLease(where: 'disk' | 's3'): Promise<void> {
    await (where === 'disk' ? this.#lock?.renew() : this.#prefix.renewLease());
  }

  /**
   * Waits for uploads, until the deadline if there is one. An S3 failure is left for {@link close}
   * to report.
   */
  async waitForUploads(uploads: Promise<unknown>): Promise<void> {
    try {
      await (this.#mirror ? this.#deadline.race(uploads) : uploads);
    } catch (error) {
      if (!codeOf(error)?.startsWith('ERR_S3_')) throw error;
      this.#uploadFailure ??= error;
    }
  }

  /** @throws `ERR_S3_INCOMPLETE` if S3 lacks something. After a signal that is only a warning. */
  async close(): Promise<void> {
    try {
      // The fetch can be left to a later run, so it must not use up the time after a signal.
      if (!this.#deadline.hasStarted) await this.#deadline.race(this.history).catch(() => {});
      await this.flush();
      if (this.#writers) await this.waitForUploads(this.#writers.root.close());
    } finally {
      await this.#release();
    }
    const cause = this.#uploadFailure;
    if (cause === undefined) return;
    const { workDir, s3Dir, s3Options } = this.place;
    const options = { ...s3Options, last: this.#options.mirroring?.last };
    const error =
      codeOf(cause) === 'ERR_S3_INCOMPLETE'
        ? (cause as Error)
        : incomplete(workDir, parseLocation(s3Dir), options, cause);
    if (!this.#deadline.hasStarted) throw error;
    for (const line of error.message.split('\n')) this.#options.warn(line);
  }

  async #open(): Promise<void> {
    const { place } = this;
    const { onTakenOver } = this.#options;
    if (onTakenOver) {
      this.#lock = await Lease.acquire(lockFile(place.workDir), place.workDir);
      void this.#lock.lost.then(onTakenOver);
    }
    if (!place.s3Dir) return;
    if (onTakenOver) {
      await this.#prefix.acquireLease(place);
      this.#holdsPrefix = true;
      this.#prefix
        .watchLease()
        .catch((error) => codeOf(error) === 'ERR_IN_USE' && onTakenOver(error));
    }
    this.stored = await this.#prefix.listPaths(place);
  }

  /**
   * Fetches the earlier events in the background, so that the curves are complete on this disk too.
   */
  #fetchHistory(): void {
    const { place, stored } = this;
    const warn = (error: unknown): void =>
      this.#options.warn(
        `Some earlier events in ${place.s3Dir} were not fetched: ${messageOf(error)}`,
      );
    try {
      reserveNames(place.workDir, stored);
    } catch (error) {
      warn(error);
    }
    this.history = this.#prefix.fetchEvents(place, stored).catch((error) => {
      if (!this.#deadline.hasStarted) warn(error);
    });
  }

  /** A lease that cannot be given back expires by itself, so nothing here is an error. */
  async #release(): Promise<void> {
    const inS3 = this.#holdsPrefix && [
      this.#prefix.releaseLease(),
      setTimeout(RELEASE_MS, undefined, { ref: false }),
    ];
    await Promise.allSettled([this.#lock?.release(), inS3 && Promise.race(inS3)]);
    await this.thread.close();
  }
}
