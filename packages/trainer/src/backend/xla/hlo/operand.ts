import * as tf from '@tensorflow/tfjs';
import { type Combiner, combinerRegion, directionText, identityOf } from './regions.js';
import {
  arrayText,
  commonType,
  type ElementType,
  type Padding,
  paddingText,
  range,
  type TensorType,
} from './types.js';

/** The part of `Builder` that an operand uses to add ops to its function. */
export interface OpWriter {
  readonly tf32: boolean;
  op(name: string, inputs: Operand[], result: TensorType, extras?: Extras): Operand;
  multiOp(name: string, inputs: Operand[], results: TensorType[], extras?: Extras): Operand[];
  constant(elements: number | ArrayLike<number>, type: ElementType, shape?: number[]): Operand;
  iota(shape: number[], axis: number): Operand;
}

/** The optional parts of an op. */
export interface Extras {
  attributes?: string;
  regions?: string[];
}

/** A window that slides over every axis of a tensor. */
export interface Window {
  sizes: number[];
  strides: number[];
  padding: Padding;
}

/** An operand, or a number, which takes the type of the other operand. */
type Like = Operand | number;

/** A tensor in a StableHLO function. Its methods broadcast and promote as TensorFlow.js does. */
export class Operand implements TensorType {
  readonly builder: OpWriter;
  readonly name: string;
  readonly shape: number[];
  readonly type: ElementType;
  /** Whether it is a broadcast of a smaller tensor. */
  isBroadcast = false;

  constructor(builder: OpWriter, name: string, { shape, type }: TensorType) {
    this.builder = builder;
    this.name = name;
    this.shape = shape;
    this.type = type;
  }

  get rank(): number {
    return this.shape.length;
  }

  get size(): number {
    return tf.util.sizeFromShape(this.shape);
  }

  /** A constant of this type. */
  like(number: Like, shape: number[] = []): Operand {
    return typeof number === 'number' ? this.builder.constant(number, this.type, shape) : number;
  }

  /** An elementwise op of one operand, such as `tanh`. */
  unary(name: string): Operand {
    return this.builder.op(name, [this], this);
  }

  /** An elementwise op of two operands, such as `power`. */
  binary(name: string, other: Like): Operand {
    const inputs = broadcast(promote([this, this.like(other)]));
    return this.builder.op(name, inputs, inputs[0]);
  }

  add(other: Like): Operand {
    return this.binary('add', other);
  }

  sub(other: Like): Operand {
    return this.binary('subtract', other);
  }

  mul(other: Like): Operand {
    return this.binary('multiply', other);
  }

  div(other: Like): Operand {
    return this.binary('divide', other);
  }

  max(other: Like): Operand {
    return this.binary('maximum', other);
  }

  min(other: Like): Operand {
    return this.binary('minimum', other);
  }

  compare(direction: 'EQ' | 'NE' | 'GT' | 'GE' | 'LT' | 'LE', other: Like): Operand {
    const inputs = broadcast(promote([this, this.like(other)]));
    const result = { shape: inputs[0].shape, type: 'i1' } as const;
    return this.builder.op('compare', inputs, result, { attributes: directionText(direction) });
  }

  /** Takes each element from `this` where the condition holds, and otherwise from `other`. */
  where(condition: Operand, other: Like): Operand {
    const inputs = broadcast([condition, ...promote([this, this.like(other)])]);
    return this.builder.op('select', inputs, inputs[1]);
  }

  cast(type: ElementType): Operand {
    if (type === this.type) return this;
    if (type === 'i1') return this.compare('NE', 0);
    return this.#derive('convert', { shape: this.shape, type });
  }

  /** The same bits as another type. */
  bitcast(type: ElementType): Operand {
    return type === this.type ? this : this.#derive('bitcast_convert', { shape: this.shape, type });
  }

  reshape(shape: number[]): Operand {
    if (tf.util.arraysEqual(shape, this.shape)) return this;
    if (tf.util.sizeFromShape(shape) !== this.size) {
      throw new Error(`Cannot reshape [${this.shape}] to [${shape}]: their sizes differ`);
    }
    return this.#derive('reshape', { shape, type: this.type });
  }

  /** @param axes Where its own axes go. By default they are the last. */
  broadcastTo(
    shape: number[],
    axes: number[] = range(shape.length - this.rank, shape.length),
  ): Operand {
    if (tf.util.sizeFromShape(shape) === this.size) return this.reshape(shape);
    const attributes = `broadcast_dimensions = ${arrayText(axes)}`;
    const result = this.#derive('broadcast_in_dim', { shape, type: this.type }, attributes);
    result.isBroadcast = true;
    return result;
  }

  transpose(order: number[]): Operand {
    if (order.every((axis, index) => axis === index)) return this;
    const shape = order.map((axis) => this.shape[axis]);
    return this.#derive(
      'transpose',
      { shape, type: this.type },
      `permutation = ${arrayText(order)}`,
    );
  }

  reverse(axes: number[]): Operand {
    return axes.length > 0
      ? this.#derive('reverse', this, `dimensions = ${arrayText(axes)}`)
      : this;
  }

  slice(begin: number[], shape: number[], strides: number[] = shape.map(() => 1)): Operand {
    if (tf.util.arraysEqual(shape, this.shape)) return this;
    const limits = begin.map((at, axis) => at + Math.max(0, (shape[axis] - 1) * strides[axis] + 1));
    const attributes = [
      `start_indices = ${arrayText(begin)}`,
      `limit_indices = ${arrayText(limits)}`,
      `strides = ${arrayText(strides)}`,
    ].join(', ');
    return this.#derive('slice', { shape, type: this.type }, attributes);
  }

  /** Slices along one axis. */
  sliceAxis(axis: number, start: number, length: number): Operand {
    return this.slice(this.shape.map(() => 0).with(axis, start), this.shape.with(axis, length));
  }

  /** @param gaps The number of elements to put between neighbours, for each axis. */
  pad(padding: Padding, filler = 0, gaps: number[] = padding.map(() => 0)): Operand {
    const shape = this.shape.map(
      (size, axis) =>
        padding[axis][0] + size + Math.max(0, size - 1) * gaps[axis] + padding[axis][1],
    );
    const attributes = [
      `edge_padding_low = ${arrayText(padding.map(([low]) => low))}`,
      `edge_padding_high = ${arrayText(padding.map(([, high]) => high))}`,
      `interior_padding = ${arrayText(gaps)}`,
    ].join(', ');
    const result = { shape, type: this.type };
    return this.builder.op('pad', [this, this.like(filler)], result, { attributes });
  }

  reduce(combiner: Combiner, axes: number[], keepDims = false): Operand {
    if (axes.length === 0) return this;
    const { type } = this;
    const shape = this.shape.filter((_, axis) => !axes.includes(axis));
    const start = this.like(identityOf(combiner, type));
    const reduced = this.builder.op(
      'reduce',
      [this, start],
      { shape, type },
      {
        attributes: `dimensions = ${arrayText(axes.toSorted((a, b) => a - b))}`,
        regions: [combinerRegion(combiner, type)],
      },
    );
    const kept = this.shape.map((size, axis) => (axes.includes(axis) ? 1 : size));
    return keepDims ? reduced.reshape(kept) : reduced;
  }

  reduceWindow(combiner: Combiner, window: Window): Operand {
    const { type } = this;
    const { sizes, strides, padding } = window;
    const shape = this.shape.map((size, axis) => {
      const [low, high] = padding[axis];
      return Math.max(0, Math.floor((low + size + high - sizes[axis]) / strides[axis]) + 1);
    });
    const start = this.like(identityOf(combiner, type));
    return this.builder.op(
      'reduce_window',
      [this, start],
      { shape, type },
      {
        attributes: windowText(window),
        regions: [combinerRegion(combiner, type)],
      },
    );
  }

  /** An op that rearranges or converts this operand. */
  #derive(name: string, type: TensorType, attributes?: string): Operand {
    const result = this.builder.op(name, [this], type, { attributes });
    result.isBroadcast = this.isBroadcast;
    return result;
  }
}

/** Casts operands to one type. */
export function promote(operands: Operand[]): Operand[] {
  const type = commonType(operands.map((operand) => operand.type));
  return operands.map((operand) => operand.cast(type));
}

export function concatenate(operands: Operand[], axis: number): Operand {
  const parts = promote(operands);
  const shapes = parts.map(({ shape }) => shape);
  tf.backend_util.assertParamsConsistent(shapes, axis);
  const filled = parts.filter(({ shape }) => shape[axis] > 0);
  if (filled.length <= 1) return filled[0] ?? parts[0];
  const result = { shape: tf.backend_util.computeOutShape(shapes, axis), type: parts[0].type };
  const attributes = `dimension = ${axis} : i64`;
  return parts[0].builder.op('concatenate', filled, result, { attributes });
}

export function windowText({ sizes, strides, padding }: Window): string {
  return [
    `window_dimensions = ${arrayText(sizes)}`,
    `window_strides = ${arrayText(strides)}`,
    `padding = ${paddingText(padding)}`,
  ].join(', ');
}

function broadcast(operands: Operand[]): Operand[] {
  const shape = operands
    .map((operand) => operand.shape)
    .reduce((a, b) => tf.backend_util.assertAndGetBroadcastShape(a, b));
  return operands.map((operand) => operand.broadcastTo(shape));
}
