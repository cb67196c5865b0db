// A graph of TensorFlow ops, as it is being written.
import * as tf from '@tensorflow/tfjs';
import type { DataType } from '../binding.js';

export type ElementType = keyof typeof DataType;

/** The value of an op's attribute. A plain number is an integer. */
export type Attr =
  | string
  | number
  | boolean
  | number[]
  | { float: number }
  | { type: ElementType }
  | { shape: number[] };
export type Attrs = Record<string, Attr>;

/** The shape and element type of a tensor. */
export interface TensorType {
  readonly shape: number[];
  readonly dtype: ElementType;
}

/** A tensor that a node gives. */
export interface Output extends TensorType {
  /** Unique within its graph. A node's outputs have the ids that follow its own. */
  readonly id: number;
  readonly node: Node;
  /** The nodes of which it is the newest input. */
  readonly users: Node[];
}

/** A TensorFlow op, or `Const`, or `Placeholder` for an input of the graph. */
export interface Node {
  readonly id: number;
  op: string;
  inputs: Output[];
  /** `T` may be left out where it is the type of the first input. */
  attrs: Attrs;
  readonly outputs: Output[];
  /** The nodes that must have run first, though it takes no input from them. */
  readonly after?: Node[];
  /** The elements of a constant. */
  readonly elements?: tf.TypedArray;
}

const NO_ATTRS: Attrs = {};

/**
 * Collects nodes. An op that is written twice with the same inputs gives the same outputs, which is
 * how a backward pass finds the results of the forward pass again.
 */
export class Builder {
  readonly nodes: Node[] = [];
  /** Whether oneDNN's ops may be used by name. */
  readonly hasOneDnn: boolean;
  lastId = 0;
  readonly #constants = new Map<string, Output>();

  constructor(hasOneDnn: boolean) {
    this.hasOneDnn = hasOneDnn;
  }

  placeholder(type: TensorType): Output {
    return this.#add({ op: 'Placeholder', inputs: [], attrs: {} }, [type]).outputs[0];
  }

  constant(numbers: ArrayLike<number>, type: TensorType): Output {
    const elements = tf.util.getTypedArrayFromDType(
      type.dtype as tf.NumericDataType,
      numbers.length,
    );
    elements.set(numbers);
    const key = `${type.dtype} ${type.shape} ${Buffer.from(elements.buffer).toString('latin1')}`;
    let constant = this.#constants.get(key);
    if (!constant) {
      [constant] = this.#add({ op: 'Const', inputs: [], attrs: NO_ATTRS, elements }, [
        type,
      ]).outputs;
      this.#constants.set(key, constant);
    }
    return constant;
  }

  /** A shape, an axis or the like. */
  integers(numbers: number | number[] | number[][]): Output {
    const flat = [numbers].flat(2);
    if (!flat.every(Number.isInteger)) throw new Error(`[${flat}] are not all whole numbers`);
    return this.constant(flat, { shape: shapeOf(numbers), dtype: 'int32' });
  }

  op(op: string, inputs: Output[], type: TensorType, attrs?: Attrs): Output {
    return this.multiOp(op, inputs, [type], attrs)[0];
  }

  multiOp(op: string, inputs: Output[], types: TensorType[], attrs: Attrs = NO_ATTRS): Output[] {
    // An equal node would be among the users of each input, and the newest input has the fewest.
    const { users } = inputs.reduce((newest, input) => (input.id > newest.id ? input : newest));
    let node = users.find((user) => isSameCall(user, op, inputs, attrs));
    if (!node) {
      node = this.#add({ op, inputs, attrs }, types);
      users.push(node);
    }
    return node.outputs;
  }

  /** Writes an op that makes, changes or reads a variable. No two of these are the same. */
  effect(op: string, inputs: Output[], types: TensorType[], attrs: Attrs, after?: Node[]): Node {
    return this.#add({ op, inputs, attrs, after }, types);
  }

  reshape(x: Output, shape: number[]): Output {
    if (tf.util.arraysEqual(x.shape, shape)) return x;
    if (x.node.op === 'Reshape') return this.reshape(x.node.inputs[0], shape);
    return this.op('Reshape', [x, this.integers(shape)], { shape, dtype: x.dtype });
  }

  #add(
    { op, inputs, attrs, after, elements }: Omit<Node, 'id' | 'outputs'>,
    types: TensorType[],
  ): Node {
    const node: Node = { id: ++this.lastId, op, inputs, attrs, after, elements, outputs: [] };
    for (const { shape, dtype } of types) {
      node.outputs.push({ id: ++this.lastId, node, shape, dtype, users: [] });
    }
    this.nodes.push(node);
    return node;
  }
}

function isSameCall(node: Node, op: string, inputs: Output[], attrs: Attrs): boolean {
  return (
    node.op === op &&
    node.inputs.length === inputs.length &&
    node.inputs.every((input, index) => input === inputs[index]) &&
    (node.attrs === attrs || JSON.stringify(node.attrs) === JSON.stringify(attrs))
  );
}

function shapeOf(numbers: number | number[] | number[][]): number[] {
  return Array.isArray(numbers) ? [numbers.length, ...shapeOf(numbers[0] ?? 0)] : [];
}
