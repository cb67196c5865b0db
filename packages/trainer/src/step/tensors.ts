import { describe } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import { runsAhead } from '../trace/lazy/lazy-backend.js';

/** A tensor's values on the host, as `SummaryWriter` takes them. */
export interface HostArray {
  data: Float32Array | Int32Array | Uint8Array | Uint8ClampedArray;
  shape: number[];
}

/** Whether a value is a tensor that is logged as a number. */
export function isScalar(value: unknown): value is tf.Tensor {
  return value instanceof tf.Tensor && value.rank === 0 && value.dtype !== 'string';
}

/**
 * A second handle on a tensor, which outlives the caller's and any `tidy`. Other values are
 * returned as they are.
 */
export function retain<Value>(value: Value): Value {
  return value instanceof tf.Tensor ? (tf.keep(value.clone()) as Value) : value;
}

/** Disposes of a value if it is a tensor. */
export function release(value: unknown): void {
  if (value instanceof tf.Tensor) value.dispose();
}

/** The values as they are at the call. A tensor is read asynchronously, the only way on WebGPU. */
export async function toHost(value: tf.Tensor | HostArray): Promise<HostArray> {
  if (value instanceof tf.Tensor) return { data: await value.data(), shape: value.shape };
  // On a backend that runs ahead, the run continues before the result is used, and may refill the
  // array by then.
  return runsAhead() ? structuredClone(value) : value;
}

/** The tensors in a value and in the arrays and plain objects within it. */
export function tensorsIn(value: unknown): tf.Tensor[] {
  if (value instanceof tf.Tensor) return [value];
  return Array.isArray(value) || isPlainObject(value)
    ? Object.values(value).flatMap(tensorsIn)
    : [];
}

/** The form of a batch, such as `{ x: float32[8,2], y: int32[8] }`. */
export function outline(value: unknown, depth = 2): string {
  if (value instanceof tf.Tensor) return `${value.dtype}[${value.shape}]`;
  if (depth === 0 || tensorsIn(value).length === 0) return describe(value);
  const isList = Array.isArray(value);
  const parts = Object.entries(value as object).map(
    ([key, part]) => (isList ? '' : `${key}: `) + outline(part, depth - 1),
  );
  const text = (parts.length > 8 ? [...parts.slice(0, 8), '…'] : parts).join(', ');
  return isList ? `[${text}]` : `{ ${text} }`;
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  return [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

/** Sets a variable from values on the host. */
export function assignValues(variable: tf.Variable, values: tf.TypedArray): void {
  tf.tidy(() => variable.assign(tf.tensor(values, variable.shape, variable.dtype)));
}
