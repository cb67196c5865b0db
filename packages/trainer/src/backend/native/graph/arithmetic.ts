// Elementwise ops, simplified as the graph is built: constants are folded, and no-ops such as `x *
// 1` are left out.
import * as tf from '@tensorflow/tfjs';
import type { ElementType } from './builder.js';
import { elementwise, Operand } from './operand.js';

interface Rule {
  /** Computes the result when both inputs are constants. */
  fold(a: number, b: number): number;
  /** The value of the second input that leaves the first unchanged, such as 0 for a sum. */
  readonly identity?: number;
  readonly commutes?: boolean;
}

const RULES: Record<string, Rule> = {
  AddV2: { fold: (a, b) => a + b, identity: 0, commutes: true },
  Sub: { fold: (a, b) => a - b, identity: 0 },
  Mul: { fold: (a, b) => a * b, identity: 1, commutes: true },
  RealDiv: { fold: (a, b) => a / b, identity: 1 },
  NotEqual: { fold: (a, b) => Number(a !== b) },
};

export function binary(
  op: string,
  a: Operand,
  second: Operand | number,
  dtype: ElementType = a.dtype,
): Operand {
  const b = typeof second === 'number' ? a.like(second) : second;
  if (a.dtype !== b.dtype) throw new Error(`${op} got ${a.dtype} and ${b.dtype}`);
  const rule = RULES[op];
  const [knownA, knownB] = [a.uniform, b.uniform];
  if (rule && (knownA !== undefined || knownB !== undefined)) {
    const shape = tf.backend_util.assertAndGetBroadcastShape(a.shape, b.shape);
    if (knownA !== undefined && knownB !== undefined && a.dtype === 'float32')
      return a.like(rule.fold(knownA, knownB), shape, dtype);
    if (knownB !== undefined && knownB === rule.identity) return a.broadcastTo(shape);
    if (rule.commutes && knownA === rule.identity) return b.broadcastTo(shape);
  }
  // Turns `a + -b` into `a - b`. The gradient of a subtraction often negates a term and then adds
  // it to others.
  if (op === 'AddV2' && b.stored.node.op === 'Neg') return binary('Sub', a, negated(b));
  if (op === 'AddV2' && a.stored.node.op === 'Neg') return binary('Sub', b, negated(a));
  return elementwise(op, [a, b], dtype);
}

/** Given the result of a `Neg` op, returns that op's input. */
function negated({ builder, stored, shape, compactShape }: Operand): Operand {
  return new Operand(builder, stored.node.inputs[0], shape, compactShape);
}

export const add = (a: Operand, b: Operand | number): Operand => binary('AddV2', a, b);
export const sub = (a: Operand, b: Operand | number): Operand => binary('Sub', a, b);
export const mul = (a: Operand, b: Operand | number): Operand => binary('Mul', a, b);
export const div = (a: Operand, b: Operand | number): Operand => binary('RealDiv', a, b);

export function cast(x: Operand, dtype: ElementType): Operand {
  if (x.dtype === dtype) return x;
  if (x.uniform !== undefined && dtype === 'float32') return x.like(x.uniform, x.shape, dtype);
  return elementwise('Cast', [x], dtype, { SrcT: { type: x.dtype }, DstT: { type: dtype } });
}

/** Clamps `x`, which must be a float tensor. */
export function clip(x: Operand, min: number, max: number): Operand {
  return elementwise('ClipByValue', [x, x.like(min), x.like(max)]);
}

export function select(condition: Operand, chosen: Operand, other: Operand): Operand {
  if (chosen.dtype !== other.dtype) throw new Error('The two sides differ in type');
  // `SelectV2` is not vectorised. `MulNoNan` by the mask is, and it gives 0 where the mask is 0
  // even if `chosen` is infinite there.
  if (other.uniform === 0 && chosen.dtype === 'float32')
    return add(elementwise('MulNoNan', [chosen, cast(condition, 'float32')]), other);
  const { dtype } = chosen;
  return elementwise('SelectV2', [condition, chosen, other], dtype, { T: { type: dtype } });
}
