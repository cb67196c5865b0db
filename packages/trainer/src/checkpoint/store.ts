import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { Remote } from '../run-directory/file-thread.js';
import type { Logger } from '../run-directory/logger.js';
import type { RunDirectory } from '../run-directory/run-directory.js';
import { movableBuffers } from './copies.js';
import { folderNames } from './folder.js';
import { FOLDER, freeName, type Lineage, type Snapshot } from './format.js';
import type { Retention } from './retention.js';
import { Uploader } from './uploader.js';
import type * as Files from './worker/files.js';
import type * as Surveying from './worker/survey.js';

const FILES = new URL('./worker/files.js', import.meta.url);
const SURVEY = new URL('./worker/survey.js', import.meta.url);

/** What the store needs of the run. */
export interface Host {
  readonly directory: RunDirectory;
  readonly logger: Logger;
  readonly retention: Retention;
  /** The directories in which the run has events. */
  readonly logs: { flush(): Promise<void>; keepEvents(): void };
  /** Called if a save fails. The error itself comes from the next `written` or `finish`. */
  onFailure(): void;
}

/** Looks for earlier checkpoints. Without `resume`, it refuses a place that has any. */
export async function findEarlier(
  directory: RunDirectory,
  resume: boolean,
): Promise<Surveying.Survey> {
  const { place, stored, thread } = directory;
  // A new run need not wait for a thread to start.
  if (stored.length + (await folderNames(place.workDir)).length === 0) {
    return { local: [], remote: [], unfinished: [], damaged: [], warnings: [] };
  }
  return thread.load<typeof Surveying>(SURVEY).survey(place, stored, resume);
}

/** Rank 0's checkpoints on disk. A worker thread writes and removes them. */
export class CheckpointStore {
  readonly #host: Host;
  readonly #files: Remote<typeof Files>;
  readonly #uploader: Uploader | undefined;
  readonly #run: string | undefined;
  readonly #damaged: string[];
  /** The names that a new checkpoint must not take. */
  readonly #taken: Set<string>;
  readonly #onDisk: Set<string>;
  #best: string | undefined;
  #hasStarted = false;
  #writing: Promise<void> = Promise.resolve();

  constructor(host: Host, survey: Surveying.Survey, lineage: Lineage | undefined) {
    const { local, remote, unfinished, damaged } = survey;
    this.#host = host;
    this.#files = host.directory.thread.load(FILES);
    this.#run = lineage ? lineage.run : randomUUID();
    this.#damaged = damaged;
    this.#taken = new Set([...local, ...remote, ...unfinished, ...damaged]);
    this.#onDisk = new Set(local);
    this.#best = lineage?.best;
    const source = { run: this.#run, onDisk: this.#onDisk, best: () => this.#best };
    this.#uploader = host.directory.place.s3Dir ? new Uploader(host, source, survey) : undefined;
  }

  /** Starts to send what an earlier attempt left unsent. Call it once the retention is known. */
  start(): void {
    this.#hasStarted = true;
    this.#uploader?.wake();
  }

  /** Waits until the last save is on disk, and throws if it failed. */
  written(): Promise<void> {
    return this.#writing;
  }

  /** Starts to save. The snapshot's arrays are emptied. Wait for {@link written} first. */
  save(snapshot: Snapshot, isBest: boolean): void {
    this.#writing = this.#write(snapshot, isBest);
    this.#writing.catch(() => this.#host.onFailure());
  }

  /** Waits until all is saved, sent and pruned. */
  async finish(): Promise<void> {
    // If the run failed to start, it does not know what to keep, and the checkpoints may be another
    // run's.
    if (!this.#hasStarted) return;
    try {
      await this.#writing;
    } finally {
      if (this.#uploader) await this.#host.directory.waitForUploads(this.#uploader.finish());
    }
    // Pruning has skipped the checkpoint that was being uploaded, so prune again.
    if (this.#uploader?.hasSent) await this.#prune();
  }

  async #write(snapshot: Snapshot, isBest: boolean): Promise<void> {
    const { directory, logger, retention } = this.#host;
    const name = freeName(snapshot.progress.iter, this.#taken);
    const path = join(directory.place.workDir, FOLDER, name);
    const best = isBest ? name : this.#best;
    const lineage = {
      run: this.#run,
      best,
      damaged: this.#damaged,
      keepLast: retention.keepLastToStore,
    };
    this.#taken.add(name);
    // A resume does not repeat the steps before a checkpoint, so their events must reach the disk
    // first.
    await this.#host.logs.flush();
    await directory.confirmLease('disk');
    await directory.thread
      .load<typeof Files>(FILES, movableBuffers(snapshot))
      .writeCheckpoint(path, snapshot, lineage);
    logger.info(`Saved ${path}${isBest ? ', the best so far' : ''}`);
    this.#onDisk.add(name);
    this.#best = best;
    // With S3, another machine must still start afresh until the checkpoint has arrived there.
    if (this.#uploader) this.#uploader.add(name);
    else this.#host.logs.keepEvents();
    await this.#prune();
  }

  async #prune(): Promise<void> {
    const { directory, retention } = this.#host;
    const kept = new Set(retention.keep(this.#onDisk, this.#best, this.#uploader?.sending));
    const stale = [...this.#onDisk].filter((name) => !kept.has(name));
    for (const name of stale) this.#onDisk.delete(name);
    for (const name of stale)
      await this.#files.removeCheckpoint(join(directory.place.workDir, FOLDER, name), this.#run);
  }
}
