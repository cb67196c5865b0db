import { codeOf, messageOf } from '@pkg/shared/errors';
import { S3Bucket } from '../bucket/bucket.js';
import type { Limits } from '../bucket/retries.js';
import type { PushSettings } from '../caller/options.js';
import { Inventory } from '../layout/inventory.js';
import type { Location } from '../layout/location.js';
import type { Kind } from '../layout/names.js';
import { incomplete } from '../report/incomplete.js';
import { Tally } from '../report/tally.js';
import { Lanes, type Trigger } from './lanes.js';

const KINDS: readonly Kind[] = ['events', 'log', 'whole'];

/**
 * Mirrors one directory to one prefix. It decides when syncs run, how long callers wait, and which
 * errors are reported.
 */
export class Uploader {
  readonly tally: Tally;
  readonly #directory: string;
  readonly #settings: PushSettings;
  /** The prefixes of the paths that are left out. */
  readonly #exclude: readonly string[];
  readonly #bucket: S3Bucket;
  readonly #removals: string[] = [];
  /** The lanes whose last timed sync is still running, or failed. */
  readonly #busyOrFailed = new Map<Kind, 'running' | 'failed'>();
  /** The causes that have been reported since all lanes last succeeded. */
  readonly #reported = new Set<string>();
  #lanes: Promise<Lanes> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    directory: string,
    location: Location,
    settings: PushSettings,
    sentByCaller: readonly string[] = [],
  ) {
    this.tally = new Tally(settings.onProgress);
    this.#directory = directory;
    this.#settings = settings;
    this.#exclude = [...settings.exclude, ...sentByCaller];
    this.#bucket = new S3Bucket(location, settings, (error) => this.#report(error));
  }

  /** Lists the prefix. If that fails, it stops the uploader and rejects. */
  async connect(limits: Limits): Promise<void> {
    try {
      await this.#bucket.wait(this.#open(), limits);
    } catch (error) {
      await this.#bucket.finish(Promise.resolve(), limits);
      throw error;
    }
  }

  /** Syncs now, and again at every interval, in the background. */
  watch(): void {
    const tick = (): void => {
      for (const kind of KINDS) void this.#tick(kind);
    };
    this.#timer = setInterval(tick, this.#settings.intervalMs);
    tick();
  }

  /** Uploads all that a folder of the directory holds now, and then removes the given paths. */
  sync(folder: string, remove: readonly string[], limits: Limits): Promise<void> {
    this.#removals.push(...remove);
    return this.#bucket.wait(this.#sync(KINDS, 'asked', remove.length > 0 ? '.' : folder), limits);
  }

  /** Syncs once more and stops, whether or not that worked. */
  finish(limits: Limits): Promise<void> {
    clearInterval(this.#timer);
    this.#timer = undefined;
    return this.#bucket.finish(this.#sync(KINDS, 'final'), limits);
  }

  /** Like {@link finish}, but a failure tells how to send the rest later. */
  async close(limits: Limits): Promise<void> {
    try {
      await this.finish(limits);
    } catch (error) {
      throw incomplete(this.#directory, this.#bucket.location, this.#settings, error);
    }
  }

  async #tick(kind: Kind): Promise<void> {
    if (this.#busyOrFailed.get(kind) === 'running') return;
    this.#busyOrFailed.set(kind, 'running');
    try {
      await this.#sync([kind], 'timed');
      this.#busyOrFailed.delete(kind);
      if (this.#busyOrFailed.size === 0) this.#reported.clear();
    } catch (error) {
      this.#busyOrFailed.set(kind, 'failed');
      this.#report(error as Error);
    }
  }

  async #sync(kinds: readonly Kind[], trigger: Trigger, folder = '.'): Promise<void> {
    await (await this.#open()).sync(kinds, trigger, folder);
  }

  #open(): Promise<Lanes> {
    this.#lanes ??= this.#readListing().catch((error) => {
      this.#lanes = undefined;
      throw error;
    });
    return this.#lanes;
  }

  async #readListing(): Promise<Lanes> {
    const shared = {
      directory: this.#directory,
      exclude: this.#exclude,
      bucket: this.#bucket,
      inventory: new Inventory(await this.#bucket.list()),
      ours: new Set<string>(),
      unsure: new Set<string>(),
      tally: this.tally,
      warn: (warning: Error): void => {
        if (this.tally.note(warning.message)) this.#settings.onError?.(warning);
      },
    };
    return new Lanes(shared, this.#settings, this.#removals);
  }

  #report(error: Error): void {
    const code = codeOf(error);
    const cause = code?.startsWith('ERR_S3_') ? code : messageOf(error);
    // With no timer running, a caller is waiting and gets the error as a rejection.
    if (!this.#timer || this.#reported.has(cause)) return;
    this.#reported.add(cause);
    this.#settings.onError?.(error);
  }
}
