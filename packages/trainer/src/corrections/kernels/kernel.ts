import type * as tf from '@tensorflow/tfjs';

/** What a kernel is called with. Its inputs are whole tensors, so it may use ops. */
export interface Call {
  inputs: tf.NamedTensorMap;
  attrs: never;
  backend: never;
}

/** A kernel that returns nothing for the calls that it leaves to the backend's own. */
export type Kernel = (
  call: Call,
  stock: (call: Call) => tf.TensorInfo,
) => tf.TensorInfo | undefined;

/** Kernels by name. */
export type Kernels = Record<string, Kernel>;
