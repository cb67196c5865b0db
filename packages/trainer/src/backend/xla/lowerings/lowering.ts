import type { Operand, OpWriter } from '../hlo/operand.js';

/** A kernel's inputs by name. Those of a kernel that takes a list are named by their positions. */
export type Inputs = Record<string, Operand>;

/** Writes one kernel of TensorFlow.js as StableHLO. It throws for inputs that do not fit. */
export type Lower = (inputs: Inputs, attrs: never, builder: OpWriter) => Operand | Operand[];

/** How a kernel computes under mixed precision. */
export type Precision =
  /** In bfloat16. These are the products, in which nearly all the time goes. */
  | 'half'
  /** In the type of its inputs, since it only moves or picks elements. */
  | 'unchanged'
  /** In float32, and the result is rounded to bfloat16 if the largest inputs were bfloat16. */
  | 'rounded'
  /** In float32. These are sums and the like, which bfloat16 would spoil. */
  | 'full';

export interface Lowering {
  readonly lower: Lower;
  readonly precision: Precision;
}

/** Lowerings by the name of their kernel. */
export type Lowerings = Record<string, Lowering>;

export function withPrecision(precision: Precision, table: Record<string, Lower>): Lowerings {
  return Object.fromEntries(
    Object.entries(table).map(([kernel, lower]) => [kernel, { lower, precision }]),
  );
}
