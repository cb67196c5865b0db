import { realProcess } from '../protocol/process.js';

/**
 * Flushes everything when the thread exits. No asynchronous work runs after an `exit` listener, so
 * a logging call made in one blocks until its data is on disk. The mirrors then get one more sync,
 * which covers all such calls.
 */
export class Exit {
  #hasBegun = false;
  #isSyncOwed = false;
  #willSyncLater: (() => boolean) | undefined;
  readonly #finish: (withMirrors: boolean) => void;

  /** @param finish Blocks until all is on disk, and if asked until the mirrors have been synced. */
  constructor(finish: (withMirrors: boolean) => void) {
    this.#finish = finish;
    onExit(() => {
      this.#hasBegun = true;
      finish(true);
    });
  }

  /** Must be called before the exit by a thread that has mirrors. */
  expectMirrors(): void {
    this.#willSyncLater ??= afterExitListeners(() => {
      if (this.#isSyncOwed) this.#finish(true);
    });
  }

  /** Called at the end of each logging call. */
  afterCall(): void {
    if (!this.#hasBegun) return;
    this.#isSyncOwed = this.#willSyncLater?.() ?? false;
    this.#finish(!this.#isSyncOwed);
  }
}

/**
 * Adds an `exit` listener without a leak warning: a test sandbox loads this module once for each
 * test file.
 */
function onExit(listener: () => void): void {
  const limit = realProcess.getMaxListeners();
  if (limit > 0) realProcess.setMaxListeners(limit + 1);
  realProcess.on('exit', listener);
}

/**
 * Node has no event after `exit`, so this wraps the call that emits it. A listener that calls
 * `process.exit()` never returns, so `reallyExit`, the last step of that call, is wrapped meanwhile.
 *
 * @returns A function that tells whether the `exit` listeners are running and `last` will follow
 * them. It will not if another library has since put its own `emit` in the wrapper's place.
 */
function afterExitListeners(last: () => void): () => boolean {
  const emit = realProcess.emit as (...args: unknown[]) => boolean;
  const internals = realProcess as unknown as { reallyExit: (code?: number) => never };
  let willFollow = false;
  const follow = (): void => {
    if (!willFollow) return;
    willFollow = false;
    last();
  };
  realProcess.emit = function (this: unknown, ...args: unknown[]): boolean {
    if (args[0] !== 'exit') return emit.apply(this, args);
    const { reallyExit } = internals;
    internals.reallyExit = (code) => {
      follow();
      return reallyExit.call(realProcess, code);
    };
    willFollow = true;
    try {
      return emit.apply(this, args);
    } finally {
      follow();
    }
  } as NodeJS.Process['emit'];
  return () => willFollow;
}
