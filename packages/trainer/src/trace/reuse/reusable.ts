import type * as tf from '@tensorflow/tfjs';
import { lazyBackend } from '../lazy/lazy-backend.js';
import { type Recording, replay, specsKey, tryToRecord } from './recording.js';
import { Recordings } from './variants.js';

export type TensorFunction = (tensors: tf.Tensor[]) => tf.Tensor[];

/**
 * On a lazy backend, `run` is traced once for each list of specs, and later calls replay its ops.
 * It must depend on nothing but its tensors. Call the result inside `tf.tidy`, and outside any
 * gradient.
 */
export function reusable(run: TensorFunction): TensorFunction {
  const recordings = new Recordings<Recording>();
  return (args) => {
    const backend = lazyBackend();
    if (!backend?.isReusing || args.length === 0) return run(args);
    const recording = recordings.get(specsKey(args), () => tryToRecord(backend, { args }, run));
    return recording ? (replay(backend, recording, { args }) as tf.Tensor[]) : run(args);
  };
}
