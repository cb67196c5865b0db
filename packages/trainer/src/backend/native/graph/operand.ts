import * as tf from '@tensorflow/tfjs';
import { repeatsWhole, sizeOf } from '../../../corrections/shapes.js';
import type { Attrs, Builder, ElementType, Output } from './builder.js';

const { arraysEqual } = tf.util;
const { assertAndGetBroadcastShape: broadcastShape } = tf.backend_util;

/** TensorFlow's limit. Neighbouring axes along which the same inputs are repeated count as one. */
const MAX_BROADCAST_AXES = 5;

/**
 * A tensor, as a view of a node's output. Reshaping and broadcasting only change the view. They
 * become ops when another op needs the tensor as it is, which an elementwise one does not.
 */
export class Operand {
  readonly builder: Builder;
  readonly stored: Output;
  readonly shape: number[];
  /** `shape`, with a 1 on each axis along which the stored elements are repeated. */
  readonly compactShape: number[];

  constructor(
    builder: Builder,
    stored: Output,
    shape: number[] = stored.shape,
    compactShape: number[] = shape,
  ) {
    this.builder = builder;
    this.stored = stored;
    this.shape = shape;
    this.compactShape = compactShape;
  }

  get dtype(): ElementType {
    return this.stored.dtype;
  }

  get rank(): number {
    return this.shape.length;
  }

  get size(): number {
    return sizeOf(this.shape);
  }

  /** The number in all of its elements, if that is known while the graph is written. */
  get uniform(): number | undefined {
    const { elements } = this.stored.node;
    return elements?.length === 1 ? elements[0] : undefined;
  }

  /** The tensor with all of its elements, in its shape. */
  get output(): Output {
    const { builder, shape, compactShape } = this;
    let output = builder.reshape(this.stored, compactShape);
    while (!arraysEqual(output.shape, shape)) {
      const axis = output.shape.findIndex((size, at) => size !== shape[at]);
      const next = canBroadcast([output.shape, shape])
        ? shape
        : output.shape.with(axis, shape[axis]);
      const type = { shape: next, dtype: this.dtype };
      output = builder.op('BroadcastTo', [output, builder.integers(next)], type);
    }
    return output;
  }

  /** The same tensor, with each element stored. */
  whole(): Operand {
    const isWhole = arraysEqual(this.shape, this.compactShape);
    return isWhole ? this : new Operand(this.builder, this.output);
  }

  /** A constant with this number in every element. */
  like(number: number, shape: number[] = [], dtype: ElementType = this.dtype): Operand {
    const scalar = this.builder.constant([number], { shape: [], dtype });
    return new Operand(this.builder, scalar).broadcastTo(shape);
  }

  reshape(shape: number[]): Operand {
    if (sizeOf(shape) !== this.size)
      throw new Error(`Cannot reshape [${this.shape}] to [${shape}]`);
    const compactShape = this.#compactShapeFor(shape);
    return compactShape
      ? new Operand(this.builder, this.stored, shape, compactShape)
      : new Operand(this.builder, this.output, shape);
  }

  broadcastTo(shape: number[]): Operand {
    if (!arraysEqual(broadcastShape(this.shape, shape), shape))
      throw new Error(`Cannot broadcast [${this.shape}] to [${shape}]`);
    return new Operand(this.builder, this.stored, shape, withRank(this.compactShape, shape.length));
  }

  /** Writes an op whose first input this is, and whose result has the same type. */
  apply(op: string, others: Output[], shape: number[], attrs?: Attrs): Operand {
    const { builder, dtype } = this;
    return new Operand(builder, builder.op(op, [this.output, ...others], { shape, dtype }, attrs));
  }

  /** Gives nothing if an axis of the new shape would be part repeated and part stored. */
  #compactShapeFor(shape: number[]): number[] | undefined {
    if (arraysEqual(this.shape, this.compactShape)) return shape;
    if (sizeOf(this.compactShape) === 1) return shape.map(() => 1);
    let axis = 0;
    /** What is left to share out of a run of axes that are all repeated, or all stored. */
    let left = 1;
    let isRepeated = false;
    const compactShape: number[] = [];
    for (const size of shape) {
      while (left % size !== 0) {
        const isNextRepeated = this.compactShape[axis] !== this.shape[axis];
        if (this.shape[axis] !== 1) {
          if (left > 1 && isNextRepeated !== isRepeated) return undefined;
          isRepeated = isNextRepeated;
        }
        if (axis === this.rank) return undefined;
        left *= this.shape[axis++];
      }
      left /= size;
      compactShape.push(isRepeated ? 1 : size);
    }
    return compactShape;
  }
}

/** Writes an op that works element by element and broadcasts. It runs on the stored elements only. */
export function elementwise(
  op: string,
  operands: Operand[],
  dtype: ElementType = operands[0].dtype,
  attrs?: Attrs,
): Operand {
  const [{ builder, stored, shape: firstShape, compactShape: firstCompact }] = operands;
  const isLikeFirst = (each: Operand): boolean =>
    each.stored.shape.length === 0
      ? each.rank === 0
      : arraysEqual(each.stored.shape, stored.shape) &&
        arraysEqual(each.shape, firstShape) &&
        arraysEqual(each.compactShape, firstCompact);
  // Most calls are of this kind, and need none of the work below.
  if (operands.every(isLikeFirst)) {
    const inputs = operands.map((each) => each.stored);
    const output = builder.op(op, inputs, { shape: stored.shape, dtype }, attrs);
    return new Operand(builder, output, firstShape, firstCompact);
  }
  const shape = operands.map((each) => each.shape).reduce(broadcastShape);
  const parts = operands.map((each) => withRank(each.compactShape, shape.length));
  const compactShape = parts.reduce(broadcastShape);
  if (!canBroadcast(parts)) {
    const wholes = operands.map((each) => each.broadcastTo(shape).whole());
    return elementwise(op, wholes, dtype, attrs);
  }
  const layouts = layoutsAsStored(operands, parts, compactShape) ?? parts;
  const inputs = operands.map(({ stored }, index) => builder.reshape(stored, layouts[index]));
  const output = builder.op(op, inputs, { shape: layouts.reduce(broadcastShape), dtype }, attrs);
  return new Operand(builder, output, shape, compactShape);
}

/** Shapes for the inputs that spare the largest a reshape, if the others are like it, scalars or rows. */
function layoutsAsStored(
  operands: Operand[],
  parts: number[][],
  whole: number[],
): number[][] | undefined {
  const sizes = parts.map(sizeOf);
  const largest = operands[sizes.indexOf(sizeOf(whole))]?.stored.shape;
  if (!largest) return undefined;
  const layouts = sizes.map((size, index) => {
    if (size === sizeOf(whole)) return largest;
    if (size === 1) return [];
    return size === largest.at(-1) && repeatsWhole(parts[index], whole) ? [size] : undefined;
  });
  return layouts.every((layout) => layout !== undefined) ? layouts : undefined;
}

/** Whether one op can broadcast these shapes, which have one rank, against each other. */
function canBroadcast(shapes: number[][]): boolean {
  if (shapes[0].length <= MAX_BROADCAST_AXES) return true;
  const patterns = shapes[0]
    .map((_, axis) => shapes.map((shape) => shape[axis] === 1).join())
    .filter((pattern) => pattern.includes('false'));
  const merged = patterns.filter((pattern, axis) => pattern !== patterns[axis - 1]);
  return merged.length <= MAX_BROADCAST_AXES;
}

function withRank(shape: number[], rank: number): number[] {
  return shape.length === rank ? shape : [...new Array(rank - shape.length).fill(1), ...shape];
}
