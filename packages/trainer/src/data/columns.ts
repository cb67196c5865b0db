// What the training thread and the loader's workers share. It must not import TensorFlow.js.

/** Flat numbers, in any kind of array. */
export type NumberArray =
  readonly number[] | Exclude<NodeJS.TypedArray, BigInt64Array | BigUint64Array>;

/** The types that a column of numbers may have. */
export type ColumnType = 'float32' | 'int32';

/** `int32` for an integer array, else `float32`. */
export function defaultTypeOf(data: NumberArray): ColumnType {
  const isFloat =
    Array.isArray(data) || data instanceof Float32Array || data instanceof Float64Array;
  return isFloat ? 'float32' : 'int32';
}

/** The typed array that holds each type. */
export const ARRAYS: Record<ColumnType, Float32ArrayConstructor | Int32ArrayConstructor> = {
  float32: Float32Array,
  int32: Int32Array,
};

/** The values of one key in a batch: numbers for a tensor, or a list of anything else. */
export type StackedColumn = { data: Float32Array | Int32Array; shape: number[] } | unknown[];
