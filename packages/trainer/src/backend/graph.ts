// The graph in which ops are recorded. Nothing here depends on the device that will run it.
import * as tf from '@tensorflow/tfjs';

/** The shape and element type of a tensor. */
export interface Spec {
  readonly shape: number[];
  readonly dtype: tf.DataType;
  readonly size: number;
  /** Equal for equal specs. */
  readonly key: string;
}

export function specOf(shape: readonly number[], dtype: tf.DataType): Spec {
  const copy = shape.slice();
  return { shape: copy, dtype, size: tf.util.sizeFromShape(copy), key: `${dtype[0]}${copy};` };
}

/** A call of a TensorFlow.js kernel, without the values of its inputs. */
export interface KernelCall {
  readonly kernel: string;
  readonly inputNames: string[];
  readonly inputs: Spec[];
  readonly attrs: tf.NamedAttrMap;
}

/** Says that an op's input holds indices, which must be at least 0 and below `limit`. */
export interface IndexBound {
  readonly input: number;
  readonly limit: number;
  /** Whether a negative index is allowed, and means that its element is left out. */
  readonly dropsNegatives?: boolean;
}

/** The bound of a call of `GatherV2`. */
export function gatherBound({ inputs: [{ shape }], inputNames, attrs }: KernelCall): IndexBound {
  const [axis] = tf.util.parseAxisParam(attrs.axis as number, shape);
  return { input: inputNames.indexOf('indices'), limit: shape[axis] };
}

/** The output specs and index bounds of a kernel call, which are known without running it. */
export interface Signature {
  readonly outputs: Spec[];
  readonly bounds?: IndexBound[];
}

/** A computation on inputs of fixed specs. Ops with the same `id` compute the same function. */
export type Op = Signature & { readonly id: number } & (
    | { readonly kind: 'kernel'; readonly call: KernelCall }
    /** The ops of a layer, a backward pass or an update, recorded once. */
    | { readonly kind: 'graph'; readonly graph: Graph }
  );

/** A whole exponent up to this one is compiled into the program as a constant. */
export const MAX_LITERAL_EXPONENT = 4;

let lastOpId = 0;

export function nextOpId(): number {
  return ++lastOpId;
}

/** A tensor's elements, or one number that fills the whole tensor. */
export type Elements = tf.TypedArray | number;

/** One definition in a graph. Values are numbered in the order in which they are defined. */
export type Instruction =
  /** The graph's next input. */
  | { readonly kind: 'input'; readonly spec: Spec }
  | { readonly kind: 'constant'; readonly spec: Spec; readonly elements: Elements }
  /** Defines a value for each of the op's outputs. */
  | { readonly kind: 'op'; readonly op: Op; readonly inputs: number[]; readonly mixed: boolean };

/** A function of tensors. */
export interface Graph {
  readonly instructions: Instruction[];
  readonly outputs: number[];
}
