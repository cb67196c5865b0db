import { messageOf, SidelogError } from '@pkg/shared/errors';
import { describe, printable } from '@pkg/shared/text';
import { Piscina } from 'piscina';
import type { StackedColumn } from './columns.js';
import type { Answer, Setup, Task } from './worker/main.js';

/** A worker that has had nothing to do for this long ends, and gives back its memory. */
const IDLE_MS = 60_000;

/** A loader's workers, as the training thread sees them. */
export class LoaderPool {
  readonly #owner: string;
  readonly #module: string;
  readonly #pool: Piscina;
  /** The error of a worker that crashed while idle. The next batch fails with it. */
  #crash: { error: unknown } | undefined;
  #isClosed = false;

  /** @param owner The function that errors should name. */
  constructor(owner: string, setup: Setup, workers: number) {
    this.#owner = owner;
    this.#module = setup.module;
    this.#pool = new Piscina({
      filename: new URL('./worker/main.js', import.meta.url).href,
      workerData: setup,
      minThreads: 0,
      maxThreads: workers,
      idleTimeout: IDLE_MS,
      // With atomics an idle worker blocks, which would freeze the module's sockets and timers.
      atomics: 'disabled',
      recordTiming: false,
      // Workers inherit flags such as `--import`, unless `--input-type` is there: it breaks them.
      execArgv: process.execArgv.some((flag) => flag.startsWith('--input-type')) ? [] : undefined,
    });
    this.#pool.on('error', (error) => {
      this.#crash ??= { error };
    });
  }

  /** The number of samples. */
  async count(): Promise<number> {
    try {
      return await this.#pool.run(undefined, { name: 'count' });
    } catch (cause) {
      if (Object(cause).name === 'DataCloneError')
        throw this.#failure('the option data cannot be copied to a worker', cause);
      const isUncompiled = /Unknown file extension "\.[cm]?ts"/.test(messageOf(cause));
      const hint = isUncompiled ? ' (compile it, or write it in JavaScript)' : '';
      throw this.#failure(`cannot open ${this.#module}${hint}`, cause);
    }
  }

  async makeBatch(task: Task): Promise<Record<string, StackedColumn>> {
    if (this.#isClosed) throw new SidelogError('ERR_CLOSED', `${this.#owner}: it has been closed`);
    const answer: Answer = await this.#pool.run(task).catch((cause) => {
      throw this.#failure(`a worker failed on the samples ${describe([...task.indexes])}`, cause);
    });
    if (this.#crash) throw this.#failure('a worker failed', this.#crash.error);
    if ('columns' in answer) return answer.columns;
    const { index, message, stack } = answer;
    throw this.#failure(`sample ${index} failed`, Object.assign(new Error(message), { stack }));
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#pool.destroy();
  }

  #failure(what: string, cause: unknown): SidelogError {
    const message = printable(`${this.#owner}: ${what}: ${messageOf(cause)}`);
    return new SidelogError('ERR_INVALID_DATA', message, { cause });
  }
}
