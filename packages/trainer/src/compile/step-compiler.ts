import * as tf from '@tensorflow/tfjs';
import { nativeBackend } from '../backend/native/binding.js';
import { Interceptor } from './interceptor.js';

/** The options of {@link createStepCompiler}. */
export interface StepCompilerOptions {
  /** By default, steps are compiled on the native backend when it runs on the CPU. */
  enabled?: boolean;
  /** Receives one line if steps that were to be compiled run eagerly instead, saying why. */
  log: (line: string) => void;
}

/** Runs steps with their ops as a TensorFlow graph, with the results of running them one by one. */
export interface StepCompiler {
  /** Calls `step`, which must be synchronous, once, and returns what it returns. */
  run<T>(step: () => T): T;
  /** Frees the graphs. Later steps run eagerly. */
  dispose(): void;
}

/** Whether a step is under way. One that it starts in turn is simply a part of it. */
let busy = false;

/** Makes a compiler for the steps of one run. It looks at the backend when the first step comes. */
export function createStepCompiler({ enabled, log }: StepCompilerOptions): StepCompiler {
  let state: Interceptor | 'undecided' | 'eager' = enabled === false ? 'eager' : 'undecided';

  function decide(): Interceptor | 'eager' {
    if (tf.getBackend() !== 'tensorflow') {
      if (enabled)
        log(`The step is not compiled: that takes the native backend, not ${tf.getBackend()}.`);
      return 'eager';
    }
    const backend = nativeBackend();
    return (enabled ?? !backend.isUsingGpuDevice) ? new Interceptor(backend) : 'eager';
  }

  function dispose(): void {
    if (state instanceof Interceptor) state.clear();
    state = 'eager';
  }

  function run<T>(step: () => T): T {
    if (busy) return step();
    if (state === 'undecided') state = decide();
    if (state === 'eager') return step();
    const interceptor = state;
    busy = true;
    try {
      return interceptor.run(step);
    } finally {
      busy = false;
      if (interceptor.doubt) {
        dispose();
        log(`The step is not compiled: ${interceptor.doubt}. Training goes on eagerly.`);
      }
    }
  }

  return { run, dispose };
}
