import * as tf from '@tensorflow/tfjs';
import type { Builder } from '../graph/builder.js';
import type { Operand } from '../graph/operand.js';

/** A kernel's inputs by name. Those of a kernel that takes a list are named by their positions. */
export type Inputs = Record<string, Operand>;

/**
 * Writes one kernel of TensorFlow.js as TensorFlow ops, which must then be unable to fail. For any
 * other call it throws. That call goes to the native package's kernel, which runs it at once,
 * breaks it into simpler ones, or throws the error that the user should see.
 */
export type Lower = (inputs: Inputs, attrs: never, builder: Builder) => Operand | Operand[];

/** Lowerings by the name of their kernel. */
export type Lowerings = Record<string, Lower>;

/** Leaves the call to the package's kernel, unless the condition holds. */
export function only(condition: unknown): asserts condition {
  if (!condition) throw new Error('This call is not lowered');
}

export function float(x: Operand): Operand {
  only(x.dtype === 'float32');
  return x;
}

export function numeric(x: Operand): Operand {
  only(x.dtype !== 'bool');
  return x;
}

export function axesOf(x: Operand, axis: number | number[] | undefined): number[] {
  return tf.util.parseAxisParam(axis as number[], x.shape);
}

/** One lowering for each of these kernels, which are named as their TensorFlow ops are. */
export function forEachOp(ops: string, lowering: (op: string) => Lower): Lowerings {
  return Object.fromEntries(ops.split(/\s+/).map((op) => [op, lowering(op)]));
}
