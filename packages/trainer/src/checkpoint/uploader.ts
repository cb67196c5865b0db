import { setTimeout } from 'node:timers/promises';
import { codeOf, messageOf } from '@pkg/shared/errors';
import type { Remote } from '../run-directory/file-thread.js';
import type { Logger } from '../run-directory/logger.js';
import type { RunDirectory } from '../run-directory/run-directory.js';
import type { Retention } from './retention.js';
import type * as Transfers from './worker/transfers.js';

/** An upload waits this long for the events before it, so that a resumed curve has no gap. */
const EVENTS_FIRST_MS = 3000;
const RETRY_MS = 10_000;
/**
 * A few saves in quick succession are normal. If an upload has not begun after this many more, the
 * user is warned.
 */
const SAVES_BEHIND = 3;

interface Host {
  readonly directory: RunDirectory;
  readonly logger: Logger;
  readonly retention: Retention;
  readonly logs: { keepEvents(): void };
}

/** The run's checkpoints on disk, as they are at present. */
interface Source {
  readonly run: string | undefined;
  /** The uploader deletes from this set any checkpoint that it finds the user has removed. */
  readonly onDisk: Set<string>;
  best(): string | undefined;
}

/**
 * Sends checkpoints to S3 one at a time, and prunes the prefix. Each upload is finished before the
 * next is chosen, so on a slow link it skips some and S3 still gets recent, whole ones.
 */
export class Uploader {
  /** The checkpoint that is going up, which must stay on disk. */
  sending: string | undefined;
  hasSent = false;
  readonly #host: Host;
  readonly #source: Source;
  readonly #transfers: Remote<typeof Transfers>;
  /** The whole checkpoints in S3. */
  readonly #stored: Set<string>;
  /** The folders in S3 that have no manifest, because their upload was cut short. */
  readonly #unfinished: Set<string>;
  /** The checkpoints whose upload has begun in this attempt. */
  readonly #begun = new Set<string>();
  /** The latest best checkpoint that has reached S3. It is kept until a better one has. */
  #storedBest: string | undefined;
  /** The last few that this attempt has saved, newest first. */
  #recent: string[] = [];
  #working: Promise<void> | undefined;
  #retry: NodeJS.Timeout | undefined;
  #isFinishing = false;
  readonly #warnings = new Set<string>();

  constructor(
    host: Host,
    source: Source,
    { remote, unfinished }: Record<'remote' | 'unfinished', string[]>,
  ) {
    this.#host = host;
    this.#source = source;
    this.#transfers = host.directory.thread.load(new URL('./worker/transfers.js', import.meta.url));
    this.#stored = new Set(remote);
    this.#unfinished = new Set(unfinished);
    this.#storedBest = source.best();
  }

  /** Queues a checkpoint that has just been written. */
  add(name: string): void {
    const oldest = this.#recent[SAVES_BEHIND - 1];
    this.#recent = [name, ...this.#recent].slice(0, SAVES_BEHIND);
    if (oldest && !this.#begun.has(oldest) && !this.#warnings.has('failing')) {
      this.#warnOnce(
        'behind',
        'Checkpoints are saved faster than they go up to S3, so uploads skip to the newest. Save less often',
      );
    }
    this.wake();
  }

  wake(): void {
    clearTimeout(this.#retry);
    this.#working ??= this.#catchUp()
      .catch((error) => {
        if (this.#isFinishing || codeOf(error) === 'ERR_IN_USE') throw error;
        this.#warnOnce('failing', `The newest checkpoint is not in S3 yet: ${messageOf(error)}`);
        this.#retry = globalThis.setTimeout(() => this.wake(), RETRY_MS).unref();
      })
      .finally(() => {
        this.#working = undefined;
        this.sending = undefined;
      });
    // A lost lease is reported to the run separately, and `finish` throws the other errors.
    this.#working.catch(() => {});
  }

  /** Waits until S3 has every checkpoint that is kept. */
  async finish(): Promise<void> {
    this.#isFinishing = true;
    await this.#working;
    this.wake();
    await this.#working;
  }

  async #catchUp(): Promise<void> {
    const { directory } = this.#host;
    for (this.sending = this.#next(); this.sending; this.sending = this.#next()) {
      const name = this.sending;
      this.#begun.add(name);
      await Promise.race([
        directory.sync(),
        setTimeout(EVENTS_FIRST_MS, undefined, { ref: false }),
      ]);
      await directory.confirmLease('s3');
      const isBest = name === this.#source.best();
      this.#unfinished.add(name);
      if (!(await this.#transfers.upload(directory.place, name))) {
        this.#source.onDisk.delete(name);
        continue;
      }
      this.#unfinished.delete(name);
      this.#stored.add(name);
      if (isBest) this.#storedBest = name;
      this.hasSent = true;
      this.#host.logs.keepEvents();
      this.#warnings.delete('failing');
      await this.#prune();
    }
  }

  /** The best goes first, since later checkpoints name it. At the end, time may be short. */
  #next(): string | undefined {
    const { onDisk } = this.#source;
    const best = this.#source.best();
    const unsent = this.#host.retention
      .keep([...onDisk, ...this.#stored], best)
      .filter((name) => onDisk.has(name) && !this.#stored.has(name));
    const isNewestFirst = this.#isFinishing && unsent[0] === this.#recent[0];
    return best && unsent.includes(best) && !isNewestFirst ? best : unsent[0];
  }

  async #prune(): Promise<void> {
    const { directory, retention } = this.#host;
    const kept = new Set(retention.keep(this.#stored, this.#source.best(), this.#storedBest));
    const stale = [...this.#unfinished, ...this.#stored].filter((name) => !kept.has(name));
    if (stale.length === 0) return;
    await directory.confirmLease('s3');
    try {
      await this.#transfers.remove(directory.place, stale, this.#source.run);
      for (const name of stale)
        for (const names of [this.#stored, this.#unfinished]) names.delete(name);
    } catch (error) {
      this.#warnOnce('pruning', `Old checkpoints stay in S3 for now: ${messageOf(error)}`);
    }
  }

  #warnOnce(cause: string, line: string): void {
    if (!this.#warnings.has(cause)) this.#host.logger.warn(line);
    this.#warnings.add(cause);
  }
}
