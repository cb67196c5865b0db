// How every device reads the axes that a kernel's attributes name.
import * as tf from '@tensorflow/tfjs';

export interface ReduceAttrs {
  axis?: number | number[];
  /** `Max` has this name for `axis`. */
  reductionIndices?: number | number[];
  keepDims?: boolean;
}

export function axesOf(x: { shape: number[] }, axis: number | number[] | undefined): number[] {
  return tf.util.parseAxisParam(axis as number[], x.shape);
}

export function expandDims<Operand>(
  x: { shape: number[]; reshape(shape: number[]): Operand },
  axis: number,
): Operand {
  const rank = x.shape.length;
  const at = axis < 0 ? axis + rank + 1 : axis;
  if (at < 0 || at > rank) throw new Error(`The axis ${axis} is out of range for [${x.shape}]`);
  return x.reshape(x.shape.toSpliced(at, 0, 1));
}
