import type * as tf from '@tensorflow/tfjs';

/** A kernel's arguments. The inputs are `Tensor`s, not only `TensorInfo`s, so ops accept them. */
export interface Call {
  inputs: tf.NamedTensorMap;
  attrs: never;
  backend: never;
}

/** A replacement kernel. It returns `undefined` to leave a call to the backend's stock kernel. */
export type Kernel = (
  call: Call,
  stock: (call: Call) => tf.TensorInfo,
) => tf.TensorInfo | undefined;

/** Kernels by name. */
export type Kernels = Record<string, Kernel>;
