import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { loadNativePackage } from './backend/native/load-package.js';

/** The functions of `tf.node`, as tfjs-node documents them. */
export interface TfNode {
  decodeImage(
    file: Uint8Array,
    channels?: number,
    dtype?: 'int32',
    expandAnimations?: boolean,
  ): tf.Tensor3D | tf.Tensor4D;
  decodeJpeg(file: Uint8Array, channels?: number, ...more: unknown[]): tf.Tensor3D;
  decodePng(file: Uint8Array, channels?: number, dtype?: 'int32'): tf.Tensor3D;
  decodeBmp(file: Uint8Array, channels?: number): tf.Tensor3D;
  decodeGif(file: Uint8Array): tf.Tensor4D;
  encodeJpeg(image: tf.Tensor3D, ...more: unknown[]): Promise<Uint8Array>;
  encodePng(image: tf.Tensor3D, compression?: number): Promise<Uint8Array>;
  loadSavedModel(
    path: string,
    tags?: string[],
    signature?: string,
  ): Promise<tf.InferenceModel & { dispose(): void }>;
  getMetaGraphsFromSavedModel(path: string): Promise<tf.MetaGraph[]>;
}

/**
 * Gives `tf.node`. A program cannot import the native package that `tfjs-trainer setup` installs.
 *
 * @throws `ERR_BACKEND_UNAVAILABLE` unless the backend is `tensorflow`.
 */
export function tfNode(): TfNode {
  if (tf.getBackend() === 'tensorflow') return loadNativePackage().module.node as TfNode;
  throw new SidelogError(
    'ERR_BACKEND_UNAVAILABLE',
    `tfNode: tf.node works on native TensorFlow, and the backend is ${tf.getBackend()}; call useBackend('tensorflow') first`,
  );
}
