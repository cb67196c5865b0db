import { codeOf } from '@pkg/shared/errors';
import { isObjectChanged } from '../bucket/failures.js';
import type { MirrorSettings } from '../caller/options.js';
import { isWithin, type Kind } from '../layout/names.js';
import { Buffers } from '../local/buffers.js';
import { oneAtATime } from '../local/concurrency.js';
import { isMissing } from '../local/read.js';
import { Problems } from '../report/problems.js';
import type { Pass, SharedContext } from './context.js';
import { Deleter } from './deleter.js';
import { GrowingFiles } from './growing-files.js';
import { WholeFiles } from './whole-files.js';

/** A timed sync takes a file to be complete once it has not been written to for this long. */
const QUIET_MS = 2000;
const MAX_PASSES = 5;

/** What started a sync. */
export type Trigger = 'timed' | 'asked' | 'final';

type Folders = ReadonlySet<string>;

/**
 * Runs the passes over the tree. Each kind of file has its own queue, a lane, so that a checkpoint
 * never holds up the events.
 */
export class Lanes {
  readonly #passes: Record<Kind, (folders: Iterable<string>) => Promise<Problems>>;
  readonly #deleter: Deleter;
  readonly #wholeFiles: WholeFiles;
  readonly #last: readonly string[];
  readonly #removals: string[];
  readonly #hasPassed = new Set<Kind>();
  #isAsked = false;
  #isFinal = false;

  /** @param removals The paths to remove, in order. Each is taken off once it is done. */
  constructor(shared: SharedContext, { last }: Pick<MirrorSettings, 'last'>, removals: string[]) {
    this.#deleter = new Deleter(shared);
    this.#wholeFiles = new WholeFiles({ ...shared, buffers: new Buffers(6) }, this.#deleter, last);
    this.#last = last;
    this.#removals = removals;
    const growing = (kind: 'events' | 'log'): ((folders: Folders) => Promise<Problems>) => {
      const files = new GrowingFiles({ ...shared, buffers: new Buffers(1) }, this.#deleter, kind);
      return (folders) => repeatWhileChanging(() => files.pass(this.#nextPass(kind, folders)));
    };
    this.#passes = {
      events: oneAtATime(growing('events')),
      log: oneAtATime(growing('log')),
      whole: oneAtATime((folders: Folders) => this.#passWhole(folders)),
    };
  }

  /** Makes each of the given lanes do a pass over a folder. The pass starts after this call. */
  async sync(kinds: readonly Kind[], trigger: Trigger, folder: string): Promise<void> {
    this.#isAsked ||= trigger !== 'timed';
    this.#isFinal ||= trigger === 'final';
    const problems = await this.#run(kinds, [folder]);
    // A file that has vanished is not an error. In a timed sync, neither is one that is still
    // changing.
    const isIgnored = trigger === 'timed' ? isConcurrentChange : isMissing;
    problems.throwIfAny(
      (error, path) => isIgnored(error) || !(isWithin(folder, path) || isWithin(path, folder)),
    );
  }

  #nextPass(kind: Kind, folders: Folders): Pass {
    const isListingFresh = !this.#hasPassed.has(kind);
    this.#hasPassed.add(kind);
    return { folders, isFinal: this.#isFinal, isListingFresh };
  }

  async #run(kinds: readonly Kind[], folders: Iterable<string>): Promise<Problems> {
    const outcomes = await Promise.allSettled(kinds.map((kind) => this.#passes[kind](folders)));
    const all = new Problems();
    for (const outcome of outcomes) {
      if (outcome.status === 'rejected') throw outcome.reason;
      for (const [path, error] of outcome.value.byPath) all.byPath.set(path, error);
    }
    return all;
  }

  async #passWhole(folders: Folders): Promise<Problems> {
    const quietMs = this.#isAsked ? 0 : QUIET_MS;
    this.#isAsked = false;
    // The files that replace the removed ones are on disk by now, so a pass over the whole tree
    // uploads them.
    const removals = folders.has('.') ? [...this.#removals] : [];
    const syncGrowing = async (): Promise<string[]> => [
      ...(await this.#run(['events', 'log'], folders)).byPath.keys(),
    ];
    const pass = (): Promise<Problems> =>
      this.#wholeFiles.pass({ ...this.#nextPass('whole', folders), quietMs, syncGrowing });
    const problems = await (quietMs > 0 ? pass() : repeatWhileChanging(pass));
    if (removals.length === 0 || problems.byPath.size > 0) return problems;
    if ((await syncGrowing()).length > 0) return problems;
    for (const path of removals) {
      await problems.guard(path, () => this.#deleter.remove(path, this.#last));
      if (problems.byPath.size > 0) break;
      this.#removals.shift();
    }
    return problems;
  }
}

/** Whether a file failed only because it changed or vanished under the pass. */
function isConcurrentChange(error: unknown): boolean {
  return isMissing(error) || isObjectChanged(error) || codeOf(error) === 'ERR_FILE_CHANGED';
}

async function repeatWhileChanging(pass: () => Promise<Problems>): Promise<Problems> {
  for (let count = 1; ; count++) {
    const problems = await pass();
    if (count === MAX_PASSES || ![...problems.byPath.values()].some(isConcurrentChange))
      return problems;
  }
}
