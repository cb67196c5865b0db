import * as tf from '@tensorflow/tfjs';
import { isLeadingBroadcast, sizeOf } from '../../../corrections/shapes.js';
import type { Attrs, Builder, ElementType, Output } from './builder.js';

const { arraysEqual } = tf.util;
const { assertAndGetBroadcastShape: broadcastShape } = tf.backend_util;

/**
 * The most axes that a TensorFlow op can broadcast over. Neighbouring axes count as one if the same
 * inputs are repeated along them.
 */
const MAX_BROADCAST_AXES = 5;

/**
 * A tensor, as a view of a node's output. Reshaping and broadcasting only change the view. They
 * become real ops only when another op needs the tensor in its full shape, which an elementwise op
 * does not.
 */
export class Operand {
  readonly builder: Builder;
  /** The node's output that holds the elements. Its shape may differ from the view's. */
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

  /** The value of every element, if the tensor is a constant that repeats one number. */
  get uniform(): number | undefined {
    const { elements } = this.stored.node;
    return elements?.length === 1 ? elements[0] : undefined;
  }

  /** The tensor in its full shape. Reading this adds any `Reshape` and `BroadcastTo` it needs. */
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

  /** The same tensor with any broadcast carried out, so that every element is stored. */
  materialize(): Operand {
    const isMaterialized = arraysEqual(this.shape, this.compactShape);
    return isMaterialized ? this : new Operand(this.builder, this.output);
  }

  /** A constant filled with `number`. By default it is a scalar of this tensor's type. */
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

  /** Adds an op that takes this tensor as its first input, and returns the same element type. */
  apply(op: string, others: Output[], shape: number[], attrs?: Attrs): Operand {
    const { builder, dtype } = this;
    return new Operand(builder, builder.op(op, [this.output, ...others], { shape, dtype }, attrs));
  }

  /**
   * The `compactShape` of this view after a reshape. Returns nothing if a new axis would combine a
   * repeated axis with a stored one, which a view cannot express.
   */
  #compactShapeFor(shape: number[]): number[] | undefined {
    if (arraysEqual(this.shape, this.compactShape)) return shape;
    if (sizeOf(this.compactShape) === 1) return shape.map(() => 1);
    let axis = 0;
    /**
     * The product of the old axes read so far, less the factors that new axes have taken. Those old
     * axes are either all repeated or all stored.
     */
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

/**
 * Adds an elementwise op, with broadcasting. The op computes on the stored elements only, and its
 * result is a view that repeats them.
 */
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
  // In most calls each operand is a scalar or is laid out like the first, so none needs reshaping.
  if (operands.every(isLikeFirst)) {
    const inputs = operands.map((each) => each.stored);
    const output = builder.op(op, inputs, { shape: stored.shape, dtype }, attrs);
    return new Operand(builder, output, firstShape, firstCompact);
  }
  const shape = operands.map((each) => each.shape).reduce(broadcastShape);
  const parts = operands.map((each) => withRank(each.compactShape, shape.length));
  const compactShape = parts.reduce(broadcastShape);
  if (!canBroadcast(parts)) {
    const materialized = operands.map((each) => each.broadcastTo(shape).materialize());
    return elementwise(op, materialized, dtype, attrs);
  }
  const layouts = layoutsAsStored(operands, parts, compactShape) ?? parts;
  const inputs = operands.map(({ stored }, index) => builder.reshape(stored, layouts[index]));
  const output = builder.op(op, inputs, { shape: layouts.reduce(broadcastShape), dtype }, attrs);
  return new Operand(builder, output, shape, compactShape);
}

/**
 * Returns shapes for the inputs that let the largest keep its stored shape, which saves a reshape.
 * That works only if each other input has the same size, is a scalar, or is a single row.
 */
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
    return size === largest.at(-1) && isLeadingBroadcast(parts[index], whole) ? [size] : undefined;
  });
  return layouts.every((layout) => layout !== undefined) ? layouts : undefined;
}

/** Whether a single op can broadcast these shapes, all of the same rank, against each other. */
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
