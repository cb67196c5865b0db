import * as tf from '@tensorflow/tfjs';
import type { Kernels } from './kernel.js';
import { multinomial } from './multinomial.js';
import { POOL_GRADIENT_LOOPS } from './pool-loops.js';
import { segmentSum } from './segment-sum.js';

/** For the backend `cpu`, which is plain JavaScript. */
export const PLAIN: Kernels = {
  ...POOL_GRADIENT_LOOPS,
  Multinomial: multinomial,
  UnsortedSegmentSum: segmentSum,

  // The stock one writes into its input.
  TensorScatterUpdate(call, stock) {
    const { tensor } = call.inputs;
    const copy = tf.tensor(tensor.dataSync().slice(), tensor.shape, tensor.dtype);
    const result = stock({ ...call, inputs: { ...call.inputs, tensor: copy } });
    copy.dispose();
    return result;
  },
};
