import { types } from 'node:util';
import type { NdArray, Numbers } from '../protocol/jobs.js';
import { LIMITS } from '../protocol/limits.js';
import { checkLimit, invalid } from './checks.js';

/** Anything shaped like a `tf.Tensor`. It is read during the call, so it may be disposed after. */
export interface TensorLike {
  readonly shape: readonly number[];
  readonly dtype?: string;
  dataSync(): ArrayLike<unknown>;
}

/** One number. */
export type ScalarInput = number | boolean | bigint | TensorLike;

/** Flat data in row-major order, and its shape. */
export interface ShapedData {
  readonly data: ArrayLike<number | boolean | bigint>;
  readonly shape: readonly number[];
}

/** Numbers in any form: typed, plain or nested arrays, tensors, shaped data, or lists of those. */
export type ArrayInput =
  ScalarInput | ShapedData | ArrayLike<number> | ArrayLike<bigint> | readonly ArrayInput[];

const MAX_RANK = 8;
const ANY_ARRAY = 'numbers in an array, a tensor or { data, shape }';

export function isTensorLike(value: unknown): value is TensorLike {
  return typeof (value as TensorLike | undefined)?.dataSync === 'function';
}

function isScalar(value: unknown): value is number | boolean | bigint {
  return typeof value === 'number' || typeof value === 'boolean' || typeof value === 'bigint';
}

export function toScalar(value: unknown): number {
  if (isScalar(value)) return Number(value);
  if (isTensorLike(value) && sizeOf(value.shape) === 1)
    return toNdArray('the value', value).data[0];
  throw invalid('the value', 'a number, a boolean or a tensor of one number', value);
}

export function sizeOf(shape: readonly number[]): number {
  return shape.reduce((size, length) => size * length, 1);
}

/** Reads any {@link ArrayInput}. Typed arrays are not copied. */
export function toNdArray(what: string, input: unknown, depth = 0): NdArray {
  if (isScalar(input)) return { data: Float64Array.of(Number(input)), shape: [], integral: false };
  if (types.isTypedArray(input)) return fromTypedArray(input);
  if (Array.isArray(input) && depth < MAX_RANK) return fromList(what, input, depth);
  if (isTensorLike(input)) {
    const array = withShape(what, input.shape, () => input.dataSync(), depth);
    // Booleans come as bytes, but their scale is 0 to 1.
    return input.dtype === 'bool' ? { ...array, integral: false } : array;
  }
  const { data, shape } = (input ?? {}) as Partial<ShapedData>;
  if (data === undefined || shape === undefined) throw invalid(what, ANY_ARRAY, input);
  return withShape(what, shape, () => data, depth);
}

function fromTypedArray(array: NodeJS.TypedArray): NdArray {
  checkLimit('values', array.length, LIMITS.values);
  const type = array[Symbol.toStringTag];
  const data = type.startsWith('Big')
    ? Float64Array.from(array as BigInt64Array, Number)
    : (array as Numbers);
  return { data, shape: [array.length], integral: !type.startsWith('Float') };
}

function withShape(
  what: string,
  shape: readonly number[],
  read: () => unknown,
  depth: number,
): NdArray {
  if (!Array.isArray(shape) || !shape.every((length) => Number.isInteger(length) && length >= 0)) {
    throw invalid(`the shape of ${what}`, 'a list of whole numbers', shape);
  }
  const size = sizeOf(shape);
  checkLimit('values', size, LIMITS.values);
  const { data, integral } = toNdArray(what, read(), depth + 1);
  if (data.length !== size) {
    throw invalid(
      `the length of ${what}`,
      `${size} for the shape [${shape.join(', ')}]`,
      data.length,
    );
  }
  return { data, shape: [...shape], integral };
}

function fromList(what: string, list: unknown[], depth: number): NdArray {
  if (list.length === 0) return { data: new Float64Array(0), shape: [0], integral: false };
  const first = toNdArray(what, list[0], depth + 1);
  const shape = [list.length, ...first.shape];
  checkLimit('values', sizeOf(shape), LIMITS.values);
  const data = new Float64Array(sizeOf(shape));
  let integral = first.integral;

  // Plain lists are walked in place, so that a nested image needs no array for each pixel.
  function fill(item: unknown, axis: number, start: number): number {
    if (axis === shape.length && isScalar(item)) {
      data[start] = Number(item);
      return start + 1;
    }
    if (Array.isArray(item) && item.length === shape[axis]) {
      let end = start;
      for (let i = 0; i < item.length; i++) end = fill(item[i], axis + 1, end);
      return end;
    }
    const part = item === list[0] ? first : toNdArray(what, item, depth + axis);
    if (part.shape.join() !== shape.slice(axis).join()) {
      throw invalid(`each part of ${what}`, `of the shape [${shape.slice(axis).join(', ')}]`, item);
    }
    data.set(part.data, start);
    integral &&= part.integral;
    return start + part.data.length;
  }

  fill(list, 0, 0);
  return { data, shape, integral };
}
