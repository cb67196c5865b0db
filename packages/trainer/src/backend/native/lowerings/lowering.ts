import type { Builder } from '../graph/builder.js';
import type { Operand } from '../graph/operand.js';

/** A kernel's inputs by name. Those of a kernel that takes a list are named by their positions. */
export type Inputs = Record<string, Operand>;

/**
 * Lowers a call of a TensorFlow.js kernel to TensorFlow ops. It must throw for any call on which
 * those ops could fail. Such a call goes to the native package's own kernel, which runs it at once,
 * breaks it into simpler calls, or throws the error that the user should see.
 */
export type Lower = (inputs: Inputs, attrs: never, builder: Builder) => Operand | Operand[];

/** Lowerings by the name of their kernel. */
export type Lowerings = Record<string, Lower>;

/** Throws unless the condition holds, which leaves the call to the native package's kernel. */
export function assertSupported(condition: unknown): asserts condition {
  if (!condition) throw new Error('This call is not lowered');
}

/** Returns `x`. The call is lowered only if `x` is float32. */
export function float(x: Operand): Operand {
  assertSupported(x.dtype === 'float32');
  return x;
}

/** Returns `x`. The call is lowered only if `x` is not boolean. */
export function numeric(x: Operand): Operand {
  assertSupported(x.dtype !== 'bool');
  return x;
}

/**
 * Makes a lowering for each kernel in a space-separated list. Each of those kernels has the same
 * name as its TensorFlow op.
 */
export function forEachOp(ops: string, lowering: (op: string) => Lower): Lowerings {
  return Object.fromEntries(ops.split(/\s+/).map((op) => [op, lowering(op)]));
}
