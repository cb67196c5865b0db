import { fromPlainError } from '@pkg/shared/errors';
import { Piscina } from 'piscina';

/** The functions of a module, as they are called from another thread. */
export type Remote<Module> = {
  [Name in keyof Module]: Module[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

/**
 * The worker thread that hashes, writes and transfers a run's files. It starts at the first call,
 * and its calls may overlap.
 */
export class FileThread {
  #pool: Piscina | undefined;
  #isClosed = false;

  /** @param transfer Buffers among the arguments that move to the thread instead of being copied. */
  load<Module>(module: URL, transfer: ArrayBuffer[] = []): Remote<Module> {
    return new Proxy({} as Remote<Module>, {
      get:
        (_, name) =>
        (...args: unknown[]) =>
          this.#call({ module: module.href, name, args }, transfer),
    });
  }

  /** Ends whatever is still under way. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#pool?.destroy();
  }

  async #call(task: object, transferList: ArrayBuffer[]): Promise<unknown> {
    if (this.#isClosed) throw new Error('The run has ended');
    this.#pool ??= new Piscina({
      filename: new URL('./worker/main.js', import.meta.url).href,
      minThreads: 1,
      maxThreads: 1,
      concurrentTasksPerWorker: Number.MAX_SAFE_INTEGER,
      // Otherwise an idle worker's sockets and timers freeze.
      atomics: 'disabled',
      // The program's own flags, such as `--input-type`, may not suit a worker.
      execArgv: [],
    });
    const answer = await this.#pool.run(task, { transferList: transferList as never });
    if (answer.error) throw fromPlainError(answer.error);
    return answer.result;
  }
}
