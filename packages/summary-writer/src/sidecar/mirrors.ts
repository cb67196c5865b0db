import { join, relative, sep } from 'node:path';
import { fromPlainError, messageOf, type PlainError, SidelogError } from '@pkg/shared/errors';
import type { Piscina } from 'piscina';
import type { MirrorCall, MirrorFailure, MirrorTask } from '../pool/mirror-worker.js';
import type { MirrorTarget } from '../protocol/messages.js';
import { startPool } from './start-pool.js';
import type { Writer } from './writer.js';

const RESTART_DELAY_MS = 5000;

interface Shared {
  key: string;
  target: MirrorTarget;
  writers: Set<Writer>;
  /** The writers that are closing and wait for their last sync. */
  leaving: Set<Writer>;
}

/**
 * Keeps one mirror running for each directory and destination, for as long as a writer names them.
 * They have a thread of their own, so that a stalled upload never holds up a picture.
 */
export class Mirrors {
  #pool: Promise<Piscina> | undefined;
  readonly #mirrors = new Map<string, Shared>();

  join(writer: Writer): void {
    const target = writer.settings.mirror;
    if (!target) return;
    const key = JSON.stringify(target);
    const mirror = this.#mirrors.get(key) ?? {
      key,
      target,
      writers: new Set(),
      leaving: new Set(),
    };
    this.#mirrors.set(key, mirror);
    mirror.writers.add(writer);
    if (mirror.writers.size === 1) void this.#callAndReport(mirror, { method: 'open' });
  }

  /**
   * Syncs a writer's folder, if it has a mirror. Like {@link leave}, it returns its error instead
   * of throwing.
   */
  async sync(writer: Writer, remove: readonly string[]): Promise<Error | undefined> {
    const mirror = this.#mirrorOf(writer);
    if (!mirror) return undefined;
    return this.#call(mirror, {
      method: 'sync',
      remove: remove.map((path) => fromRoot(mirror, writer, path)),
      folder: fromRoot(mirror, writer, '.'),
    });
  }

  /** Syncs the folder of a writer and its children one last time, and stops a mirror that nobody else uses. */
  async leave(writers: Writer[]): Promise<Error | undefined> {
    const mirror = this.#mirrorOf(writers[0]);
    if (!mirror) return undefined;
    for (const writer of writers) mirror.writers.delete(writer);
    mirror.leaving.add(writers[0]);
    const isLast = mirror.writers.size === 0;
    const error = await this.#call(
      mirror,
      isLast
        ? { method: 'close', exiting: false }
        : { method: 'sync', remove: [], folder: fromRoot(mirror, writers[0], '.') },
    );
    mirror.leaving.delete(writers[0]);
    if (mirror.writers.size + mirror.leaving.size === 0) this.#mirrors.delete(mirror.key);
    return error;
  }

  /** Gives every mirror its short last sync. */
  async stopForExit(): Promise<void> {
    const call = { method: 'close', exiting: true } as const;
    await Promise.all(
      [...this.#mirrors.values()].map((mirror) => this.#callAndReport(mirror, call)),
    );
  }

  #mirrorOf({ settings }: Writer): Shared | undefined {
    return settings.mirror && this.#mirrors.get(JSON.stringify(settings.mirror));
  }

  async #call({ key, target }: Shared, call: MirrorCall): Promise<Error | undefined> {
    this.#pool ??= this.#start();
    try {
      const error: PlainError | undefined = await (await this.#pool).run({
        key,
        target,
        call,
      } satisfies MirrorTask);
      return error && fromPlainError(error);
    } catch (error) {
      return threadDied(error);
    }
  }

  async #callAndReport(mirror: Shared, call: MirrorCall): Promise<void> {
    const error = await this.#call(mirror, call);
    if (error) report(mirror, error);
  }

  async #start(): Promise<Piscina> {
    const pool = await startPool('mirror-worker.js', {
      minThreads: 1,
      maxThreads: 1,
      concurrentTasksPerWorker: Number.MAX_SAFE_INTEGER,
    });
    pool.on('message', ({ key, error }: MirrorFailure) => {
      const mirror = this.#mirrors.get(key);
      if (mirror) report(mirror, fromPlainError(error));
    });
    pool.on('error', (error) => {
      for (const mirror of this.#mirrors.values()) report(mirror, threadDied(error));
    });
    pool.on('workerDestroy', () => setTimeout(() => this.#reopenAll(), RESTART_DELAY_MS));
    return pool;
  }

  #reopenAll(): void {
    for (const mirror of this.#mirrors.values()) {
      if (mirror.writers.size > 0) void this.#callAndReport(mirror, { method: 'open' });
    }
  }
}

/** Converts a path below a writer's directory to one relative to its mirror's root. */
function fromRoot({ target }: Shared, { settings }: Writer, path: string): string {
  return relative(target.directory, join(settings.directory, path)).replaceAll(sep, '/') || '.';
}

/**
 * Reports a mirror's error, but not to child writers as well. No data is lost, since the local
 * files are whole.
 */
function report({ target, writers, leaving }: Shared, error: Error): void {
  for (const writer of [...writers, ...leaving]) {
    if (writer.settings.directory === target.directory) writer.report(error, false);
  }
}

function threadDied(cause: unknown): SidelogError {
  return new SidelogError('ERR_MIRROR_FAILED', `The mirror's thread died: ${messageOf(cause)}`);
}
