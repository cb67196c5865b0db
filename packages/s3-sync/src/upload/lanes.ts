import { codeOf } from '@pkg/shared/errors';
import { isObjectChanged } from '../bucket/failures.js';
import type { MirrorSettings } from '../caller/options.js';
import type { Kind } from '../layout/names.js';
import { Buffers } from '../local/buffers.js';
import { oneAtATime } from '../local/concurrency.js';
import { isMissing } from '../local/read.js';
import { Problems } from '../report/problems.js';
import type { UploadContext } from './context.js';
import { GrowingFiles } from './growing-files.js';
import { Keeper } from './keeper.js';
import { WholeFiles } from './whole-files.js';

/** A timed sync takes a file to be complete once it has not been written to for this long. */
const QUIET_MS = 2000;
const MAX_PASSES = 5;

/** Why a sync runs. */
export type Occasion = 'timed' | 'asked' | 'final';

/** One lane of passes for each kind of file, so that a checkpoint never holds up the events. */
export class Lanes {
  readonly #passes: Record<Kind, () => Promise<Problems>>;
  readonly #keeper: Keeper;
  readonly #wholeFiles: WholeFiles;
  readonly #last: readonly string[];
  readonly #removals: string[];
  #isAsked = false;
  #isFinal = false;

  /** @param removals The paths to remove, in order. Each is taken off once it is done. */
  constructor(
    shared: Omit<UploadContext, 'buffers'>,
    { last }: Pick<MirrorSettings, 'last'>,
    removals: string[],
  ) {
    const growing = (kind: 'events' | 'log'): (() => Promise<Problems>) => {
      const files = new GrowingFiles({ ...shared, buffers: new Buffers(1) }, kind);
      return oneAtATime(() => repeatWhileShifting(() => files.pass(this.#isFinal)));
    };
    const context = { ...shared, buffers: new Buffers(6) };
    this.#keeper = new Keeper(context);
    this.#wholeFiles = new WholeFiles(context, this.#keeper, last);
    this.#last = last;
    this.#removals = removals;
    this.#passes = {
      events: growing('events'),
      log: growing('log'),
      whole: oneAtATime(() => this.#passWhole()),
    };
  }

  /** Has the given lanes each make a pass that starts after this call. */
  async sync(kinds: readonly Kind[], occasion: Occasion): Promise<void> {
    this.#isAsked ||= occasion !== 'timed';
    this.#isFinal ||= occasion === 'final';
    const problems = await this.#run(kinds);
    // A file that the directory no longer holds is not owed, nor to the timer one that is incomplete.
    problems.throwIfAny((error) => (occasion === 'timed' ? isShifting(error) : isMissing(error)));
  }

  async #run(kinds: readonly Kind[]): Promise<Problems> {
    const outcomes = await Promise.allSettled(kinds.map((kind) => this.#passes[kind]()));
    const all = new Problems();
    for (const outcome of outcomes) {
      if (outcome.status === 'rejected') throw outcome.reason;
      for (const [path, error] of outcome.value.byPath) all.byPath.set(path, error);
    }
    return all;
  }

  async #passWhole(): Promise<Problems> {
    const quietMs = this.#isAsked ? 0 : QUIET_MS;
    this.#isAsked = false;
    // What replaces the files removed so far is on disk by now, so this pass will find it.
    const removals = [...this.#removals];
    const syncGrowing = async (): Promise<string[]> => [
      ...(await this.#run(['events', 'log'])).byPath.keys(),
    ];
    const pass = (): Promise<Problems> => this.#wholeFiles.pass({ quietMs, syncGrowing });
    const problems = await (quietMs > 0 ? pass() : repeatWhileShifting(pass));
    if (removals.length === 0 || problems.byPath.size > 0) return problems;
    if ((await syncGrowing()).length > 0) return problems;
    for (const path of removals) {
      await problems.guard(path, () => this.#keeper.remove(path, this.#last));
      if (problems.byPath.size > 0) break;
      this.#removals.shift();
    }
    return problems;
  }
}

/** Whether a file failed only because it changed or vanished under the pass. */
function isShifting(error: unknown): boolean {
  return isMissing(error) || isObjectChanged(error) || codeOf(error) === 'ERR_FILE_CHANGED';
}

async function repeatWhileShifting(pass: () => Promise<Problems>): Promise<Problems> {
  for (let count = 1; ; count++) {
    const problems = await pass();
    if (count === MAX_PASSES || ![...problems.byPath.values()].some(isShifting)) return problems;
  }
}
