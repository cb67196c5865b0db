import * as tf from '@tensorflow/tfjs';
import { createStepCompiler, type StepCompiler } from '../compile/step-compiler.js';
import { type LazyBackend, lazyBackend, type Mode } from '../trace/lazy/lazy-backend.js';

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
  readonly #compiler: StepCompiler;
  readonly #mode: Mode;

  constructor({ compile, precision }: Options, log: Log) {
    this.#compiler = createStepCompiler({ enabled: compile, log: (line) => log.warn(line) });
    this.#mode = {
      isStep: true,
      mixed: precision === 'bf16',
      reuse: compile ?? true,
      warn: (line) => log.warn(line),
    };
    lazyBackend()?.programs.resetCounts();
  }

  train(work: () => void): void {
    const backend = lazyBackend();
    if (backend) this.#runAsProgram(backend, work);
    else this.#compiler.run(() => tf.tidy(work));
  }

  validate(work: () => void): void {
    const backend = lazyBackend();
    if (backend) this.#runAsProgram(backend, work);
    else tf.tidy(work);
  }

  /** Within a piece, ends its program here, so that what came before is compiled only once. */
  endProgram(): void {
    lazyBackend()?.queue.launch(true);
  }

  /** If the device has enough steps queued, gives a promise for when it can take another. */
  waitForRoom(): Promise<void> | undefined {
    return lazyBackend()?.device.waitForRoom();
  }

  dispose(): void {
    this.#compiler.dispose();
  }

  #runAsProgram(backend: LazyBackend, work: () => void): void {
    // What hooks and the data source have queued would make this a new program.
    backend.queue.launch(false);
    backend.withMode(this.#mode, () => {
      tf.tidy(work);
      backend.queue.launch(true);
    });
  }
}
