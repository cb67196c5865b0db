import { mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import type { SummaryWriter } from '@pkg/summary-writer';
import type { Snapshot } from '../checkpoint/format.js';
import type { Deadline } from '../run-directory/deadline.js';
import type { Logger } from '../run-directory/logger.js';
import type { S3Options } from '../run-directory/place.js';
import { type Events, RunDirectory, type Start } from '../run-directory/run-directory.js';

/** Another place for a run's events. */
export interface LogDirOptions {
  /** Relative to the work directory. */
  logDir: string;
  /** An `s3://` prefix that mirrors it. */
  s3Dir?: string;
  /** How to reach that prefix. The default is the run's `s3Options`. */
  s3Options?: S3Options;
}

interface Parts {
  readonly directory: RunDirectory;
  readonly logger: Logger;
  readonly deadline: Deadline;
  readonly resume: boolean;
  /**
   * The checkpoint that the run resumes from. An evaluation repeats no steps, so it passes no
   * `progress`.
   */
  readonly from: Partial<Pick<Snapshot, 'subRun' | 'logDirs' | 'progress'>> | undefined;
}

/** The directories in which a run has events: its own, and any that its hooks ask for. */
export class RunLogs {
  readonly events: Events;
  /** The sub-run in each further directory, by its `logDir`. */
  readonly logDirs: Record<string, string>;
  readonly #parts: Parts;
  readonly #further = new Map<string, { directory: RunDirectory; writer: SummaryWriter }>();

  private constructor(parts: Parts, events: Events) {
    this.#parts = parts;
    this.events = events;
    this.logDirs = { ...parts.from?.logDirs };
  }

  static async start(parts: Parts): Promise<RunLogs> {
    const events = await parts.directory.startEvents(startOf(parts, parts.from?.subRun ?? ''));
    if (events.subRun && !parts.from) {
      parts.logger.info(
        `An earlier run logged here, so this one is ${events.subRun} in TensorBoard`,
      );
    }
    // Only these fields are needed later, and the rest of a checkpoint is large.
    const { subRun, logDirs, progress } = parts.from ?? {};
    return new RunLogs({ ...parts, from: parts.from && { subRun, logDirs, progress } }, events);
  }

  async openWriter({ logDir, s3Dir, s3Options }: LogDirOptions): Promise<SummaryWriter> {
    const { directory: own, logger, deadline, from } = this.#parts;
    const workDir = resolve(own.place.workDir, logDir);
    const key = JSON.stringify([workDir, s3Dir]);
    const open = this.#further.get(key);
    if (open) return open.writer;

    mkdirSync(workDir, { recursive: true });
    const place = { workDir, s3Dir, s3Options: s3Options ?? own.place.s3Options };
    const directory = await RunDirectory.open(place, {
      warn: (line) => logger.warn(line),
      deadline,
    });
    const { subRun: ownSubRun, purgeStep } = this.events;
    // A directory that this run logs into already must not be taken for an earlier run's.
    const isInUse = this.#directories().some((other) => other.place.workDir === workDir);
    const start: Start = isInUse
      ? { kind: 'continued', subRun: this.logDirs[logDir] ?? ownSubRun, purgeStep }
      : startOf(this.#parts, from?.logDirs?.[logDir] ?? ownSubRun);
    const { writer, subRun } = await directory.startEvents(start);
    this.#further.set(key, { directory, writer });
    this.logDirs[logDir] = subRun;
    return writer;
  }

  async flush(): Promise<void> {
    await Promise.all(this.#directories().map((directory) => directory.flush()));
  }

  keepEvents(): void {
    for (const directory of this.#directories()) directory.keepEvents();
  }

  /**
   * Closes the directories that hooks asked for. The run's own directory is closed later, by its
   * owner.
   */
  async close(): Promise<void> {
    const outcomes = await Promise.allSettled(
      this.#directories()
        .slice(1)
        .map((each) => each.close()),
    );
    const failure = outcomes.find((outcome) => outcome.status === 'rejected');
    if (failure) throw failure.reason;
  }

  #directories(): RunDirectory[] {
    return [
      this.#parts.directory,
      ...[...this.#further.values()].map(({ directory }) => directory),
    ];
  }
}

/** @param subRun The folder of a resumed run, or the first that a new run may take. */
function startOf({ from, resume }: Parts, subRun: string): Start {
  // What the earlier attempt logged after its checkpoint is about to be logged again.
  return from
    ? { kind: 'continued', subRun, purgeStep: from.progress && from.progress.iter + 1 }
    : { kind: 'new', resume, earliest: subRun };
}
