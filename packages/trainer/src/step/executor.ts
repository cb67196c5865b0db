import * as tf from '@tensorflow/tfjs';
import { type LazyBackend, lazyBackend, type Mode } from '../trace/lazy/lazy-backend.js';
import { traceNative } from '../trace/register.js';

/** The type in which a step computes its products and activations. */
export type Precision = 'float32' | 'bf16';

interface Options {
  compile?: boolean;
  precision?: Precision;
}

interface Log {
  warn(line: string): void;
}

/** Runs the synchronous pieces of a run inside `tf.tidy`, in the quickest way that the backend has. */
export class Executor {
  readonly #mode: Partial<Mode>;

  constructor({ compile, precision }: Options, log: Log) {
    traceNative();
    const backend = lazyBackend();
    if (compile && !backend) {
      log.warn(
        `The step is not compiled: that takes XLA or the native backend, not ${tf.getBackend()}.`,
      );
    }
    this.#mode = {
      isStep: true,
      mixed: precision === 'bf16',
      ...(compile !== undefined && { reuse: compile }),
      warn: (line) => log.warn(line),
    };
    backend?.programs.resetCounts();
  }

  run(work: () => void): void {
    const backend = lazyBackend();
    if (backend) this.#runAsProgram(backend, work);
    else tf.tidy(work);
  }

  /**
   * Ends the compiled program at this point of a piece, so that the part before it is compiled only
   * once.
   */
  endProgram(): void {
    lazyBackend()?.queue.launch(true);
  }

  /** If the device has enough steps queued, gives a promise for when it can take another. */
  waitForRoom(): Promise<void> | undefined {
    return lazyBackend()?.device.waitForRoom();
  }

  /** Frees the programs of native TensorFlow. XLA's take too long to compile again. */
  dispose(): void {
    const backend = lazyBackend();
    if (backend?.device.isSynchronous) backend.programs.clear();
  }

  #runAsProgram(backend: LazyBackend, work: () => void): void {
    // Launch what hooks and the data source have queued, or it would become part of this program
    // and force a new compile.
    backend.queue.launch(false);
    backend.withMode(this.#mode, () => {
      tf.tidy(work);
      backend.queue.launch(true);
    });
  }
}
