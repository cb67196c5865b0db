import type { OpAttr } from '../backend/native/binding.js';

/** The shape and element type of a tensor. */
export interface Spec {
  shape: number[];
  dtype: number;
}

/** Where an op's input comes from. Only a constant's values are part of a trace. */
export type Operand =
  /** An output of an earlier op in the segment, counted over all of their outputs. */
  | { kind: 'result'; index: number }
  /** A tensor from outside the segment: a variable, the batch, a dropout mask. */
  | ({ kind: 'feed'; index: number } & Spec)
  /** A number from JavaScript, such as a learning rate. All of them travel in one tensor. */
  | { kind: 'scalar'; index: number }
  /** A shape, an axis or the like. */
  | { kind: 'constant'; shape: number[]; values: Int32Array };

/** A call of a TensorFlow op. */
export interface Call {
  name: string;
  attrs: OpAttr[];
  inputs: Operand[];
}

/** A place in the tree of traces: the calls that lead to it have been made in that order before. */
export interface Branch {
  next: TracedOp[];
}

/** A call that has succeeded, and what it gave. */
export interface TracedOp extends Call, Branch {
  outputs: Spec[];
}

/** Every sequence of calls seen so far, as a tree in which they share their beginnings. */
export class Traces implements Branch {
  readonly next: TracedOp[] = [];
  /** The number of ops in the tree. */
  size = 0;

  /** The op that has followed `branch` before and is the same as `call`. */
  find(branch: Branch, call: Call): TracedOp | undefined {
    return branch.next.find(
      (op) =>
        op.name === call.name &&
        sameLists(op.inputs, call.inputs, sameOperand) &&
        sameLists(op.attrs, call.attrs, sameAttr),
    );
  }

  /** Records that `call` has followed `branch`. */
  add(branch: Branch, { name, attrs, inputs }: Call, outputs: Spec[]): TracedOp {
    const op: TracedOp = {
      name,
      // The caller may go on to change the arrays in these.
      attrs: attrs.map((attr) =>
        Array.isArray(attr.value) ? { ...attr, value: attr.value.slice() } : attr,
      ),
      inputs: inputs.map((input) =>
        input.kind === 'constant' ? { ...input, values: input.values.slice() } : input,
      ),
      outputs: outputs.map(({ shape, dtype }) => ({ shape, dtype })),
      next: [],
    };
    branch.next.push(op);
    this.size++;
    return op;
  }
}

function sameOperand(a: Operand, b: Operand): boolean {
  if (a.kind === 'constant' || b.kind === 'constant') {
    return (
      a.kind === 'constant' &&
      b.kind === 'constant' &&
      sameLists(a.shape, b.shape) &&
      sameLists(a.values, b.values)
    );
  }
  if (a.kind === 'feed' && b.kind === 'feed') {
    return a.index === b.index && a.dtype === b.dtype && sameLists(a.shape, b.shape);
  }
  return a.kind === b.kind && a.index === b.index;
}

function sameAttr({ name, value }: OpAttr, other: OpAttr): boolean {
  if (name !== other.name) return false;
  return Array.isArray(value) && Array.isArray(other.value)
    ? sameLists<unknown>(value, other.value)
    : Object.is(value, other.value);
}

function sameLists<T>(
  a: ArrayLike<T>,
  b: ArrayLike<T>,
  same: (a: T, b: T) => boolean = Object.is,
): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (!same(a[i], b[i])) return false;
  return true;
}
