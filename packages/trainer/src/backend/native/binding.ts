// The parts of the native packages (tfjs-node and tfjs-node-gpu) that the trainer relies on. The
// packages are optional, so their own type declarations cannot be imported.
import * as tf from '@tensorflow/tfjs';

/** TensorFlow's numbers for element types. */
export const DataType = { float32: 1, int32: 3, uint8: 4, bool: 10, resource: 20 } as const;

/** TensorFlow's numbers for the kinds of op attribute. */
export const AttrType = { string: 0, int: 1, float: 2, bool: 3, type: 4, shape: 5 } as const;

/** An attribute of an op. A list has the `type` of its elements. */
export interface OpAttr {
  name: string;
  type: number;
  value: string | number | boolean | number[] | boolean[];
}

/** A tensor that TensorFlow holds. */
interface Handle {
  id: number;
  shape: number[];
  dtype: number;
}

/** The elements of a tensor: numbers, or the bytes of each string. */
type Values = tf.backend_util.BackendValues;

/** The package's C++ addon. Every native kernel ends in these calls. */
export interface Binding {
  readonly TF_Version: string;
  createTensor(shape: number[], dtype: number, values: Values): number;
  deleteTensor(id: number): void;
  tensorDataSync(id: number): Values;
  executeOp(name: string, attrs: OpAttr[], inputs: number[], outputCount: number): Handle[];
  loadSavedModel(directory: string, tags: string): number;
  runSavedModel(model: number, inputs: number[], inputNames: string, outputNames: string): Handle[];
  deleteSavedModel(model: number): void;
}

/** The backend's record of a tensor. */
interface Stored extends Handle {
  /** The tensor's elements, until an op first needs it. Then it is uploaded and gets an `id`. */
  values: Values | null;
  refCount: number;
}

/** The backend that a native package registers as `tensorflow`. */
export interface NativeBackend extends tf.KernelBackend {
  binding: Binding;
  isUsingGpuDevice: boolean;
  getDTypeInteger(dtype: tf.DataType): number;
  // The packages declare these private.
  tensorMap: tf.DataStorage<Stored>;
  getInputTensorIds(inputs: tf.TensorInfo[]): number[];
}

/** The native backend, which must have been loaded. */
export function nativeBackend(): NativeBackend {
  return tf.findBackend('tensorflow') as NativeBackend;
}
