import { rm } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { fromPlainError, messageOf } from '@pkg/shared/errors';
import type { SummaryWriter } from '@pkg/summary-writer';
import { Piscina } from 'piscina';
import type { Logger } from '../runner/logger.js';
import { folderNames } from './folder.js';
import {
  FOLDER,
  freeName,
  type Lineage,
  MANIFEST,
  type Place,
  RESUMABLE,
  type Snapshot,
} from './format.js';
import type { Tasks } from './worker/main.js';

/** How a checkpoint is to be kept. */
export interface SaveRequest {
  /** How many of the newest checkpoints stay, beside the best. */
  keepLast: number;
  /** Makes this checkpoint the best. */
  isBest?: boolean;
}

/** What the store needs of the run. */
interface Host {
  readonly logger: Logger;
  stop(reason: string): void;
}

/** Rank 0's checkpoints. It decides what is kept, and a worker thread does all the work. */
export class CheckpointStore {
  /** The work directory's writer. It can be opened only after {@link open}. */
  writer: SummaryWriter | undefined;
  readonly #place: Place;
  readonly #host: Host;
  #pool: Piscina | undefined;
  #taken = new Set<string>();
  #lineage: Lineage = { kept: [] };
  #keepLast = Number.POSITIVE_INFINITY;
  #writing: Promise<void> = Promise.resolve();
  /** The newest checkpoint on disk that no upload has started on. */
  #unsent: string | undefined;
  /** The checkpoint that is going up, which is spared so that S3 always has a whole one. */
  #sending: string | undefined;
  #upload: Promise<void> | undefined;
  /** The paths that were pruned here and not yet in S3. */
  readonly #pruned: string[] = [];

  constructor(place: Place, host: Host) {
    this.#place = place;
    this.#host = host;
  }

  /**
   * Gives what to resume from, if anything, and the paths of the other files in S3. Without
   * `resume`, refuses a place that has checkpoints.
   */
  async open(resume: boolean): Promise<{ snapshot?: Snapshot; others: string[] }> {
    const { workDir, s3Dir } = this.#place;
    // A new, local run need not wait for a thread to start.
    if (!s3Dir && (await folderNames(workDir)).length === 0) return { others: [] };
    const { taken, others, warnings, found } = await this.#ask('survey', this.#place, resume);
    this.#taken = new Set(taken);
    for (const warning of warnings) this.#host.logger.warn(warning);
    if (!found) return { others };
    this.#host.logger.info(`Resuming from ${join(workDir, FOLDER, found.name)}`);
    this.#lineage = found.lineage;
    return { snapshot: found.snapshot, others };
  }

  /** Starts to save, once the save before it is on disk. If it fails, it ends the run. */
  async save(snapshot: Snapshot, request: SaveRequest): Promise<void> {
    await this.#writing;
    this.#writing = this.#write(snapshot, request);
    // The error itself comes from the next `save` or from `finish`.
    this.#writing.catch(() => this.#host.stop('a checkpoint could not be saved'));
  }

  /** Waits until all is saved, pruned and mirrored. */
  async finish(): Promise<void> {
    await this.#writing.finally(() => this.#upload);
    await this.#prune();
    if (this.#pruned.length > 0) await this.#sync();
  }

  async close(): Promise<void> {
    await this.#pool?.destroy();
  }

  async #write(snapshot: Snapshot, { keepLast, isBest }: SaveRequest): Promise<void> {
    const { workDir, s3Dir } = this.#place;
    const name = freeName(snapshot.progress.iter, this.#taken);
    const lineage = {
      kept: [...this.#lineage.kept, name],
      best: isBest ? name : this.#lineage.best,
    };
    this.#taken.add(name);
    // Steps before a checkpoint are not taken again, so their events must be on disk before it is.
    // The writer reports its own trouble, which is no reason to go without a checkpoint.
    await this.writer?.flush().catch(() => {});
    await this.#ask('write', workDir, name, snapshot, lineage);
    this.#host.logger.info(
      `Saved ${join(workDir, FOLDER, name)}${isBest ? ', the best so far' : ''}`,
    );
    if (lineage.kept.length === 1) await this.#unmark(posix.join(snapshot.subRun ?? '', RESUMABLE));
    this.#lineage = lineage;
    this.#keepLast = keepLast;
    await this.#prune();
    if (!s3Dir) return;
    this.#unsent = name;
    this.#upload ??= this.#send();
  }

  /** From its first checkpoint on, a run's curves are results, which no fresh start may replace. */
  async #unmark(path: string): Promise<void> {
    await rm(join(this.#place.workDir, path), { force: true });
    if (this.#place.s3Dir) this.#pruned.push(path);
  }

  async #prune(): Promise<void> {
    const { kept, best } = this.#lineage;
    const stale = kept
      .slice(0, -this.#keepLast)
      .filter((name) => name !== best && name !== this.#sending);
    if (stale.length === 0) return;
    const gone = new Set(stale);
    this.#lineage.kept = kept.filter((name) => !gone.has(name));
    const removed = await this.#ask('prune', this.#place.workDir, stale);
    if (!this.#place.s3Dir) return;
    // The manifest goes first, so that a half-removed checkpoint does not pass for a whole one.
    for (const name of removed)
      this.#pruned.push(`${FOLDER}/${name}/${MANIFEST}`, `${FOLDER}/${name}`);
  }

  async #send(): Promise<void> {
    while (this.#unsent) {
      this.#sending = this.#unsent;
      this.#unsent = undefined;
      await this.#sync().catch((error) =>
        this.#host.logger.warn(`${this.#sending} is not in S3 yet: ${messageOf(error)}`),
      );
    }
    this.#sending = undefined;
    this.#upload = undefined;
  }

  async #sync(): Promise<void> {
    await this.writer?.sync({ remove: this.#pruned.splice(0) });
  }

  async #ask<Task extends keyof Tasks>(
    task: Task,
    ...args: Parameters<Tasks[Task]>
  ): Promise<Awaited<ReturnType<Tasks[Task]>>> {
    this.#pool ??= new Piscina({
      filename: new URL('./worker/main.js', import.meta.url).href,
      minThreads: 1,
      maxThreads: 1,
      // Otherwise an idle worker's sockets and timers freeze.
      atomics: 'disabled',
      // The program's own flags, such as `--input-type`, may not suit a worker.
      execArgv: [],
    });
    const answer = await this.#pool.run([task, args]);
    if (answer.error) throw fromPlainError(answer.error);
    return answer.result;
  }
}
