// Builds a graph of TensorFlow ops.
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

/** One output tensor of a node. */
export interface Output extends TensorType {
  /** Unique within its graph. A node's outputs have the ids that follow its own. */
  readonly id: number;
  readonly node: Node;
  /** The nodes that have this as their newest input. `multiOp` looks here for an equal node. */
  readonly users: Node[];
}

/** A TensorFlow op, or `Const`, or `Placeholder` for an input of the graph. */
export interface Node {
  readonly id: number;
  op: string;
  inputs: Output[];
  /** The type attribute `T` may be left out if it is the type of the first input. */
  attrs: Attrs;
  readonly outputs: Output[];
  /** Control dependencies: nodes that must run first, though this one takes no input from them. */
  readonly controlInputs?: Node[];
  /** The elements of a constant. */
  readonly elements?: tf.TypedArray;
}

const NO_ATTRS: Attrs = {};

/**
 * Collects the nodes of a graph. Adding the same op with the same inputs twice returns the same
 * outputs, so a backward pass that repeats the forward pass reuses its results.
 */
export class Builder {
  readonly nodes: Node[] = [];
  /** Whether the graph may name oneDNN's ops, such as `_MklSoftmax`, directly. */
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

  /** An int32 constant, for an input such as a shape or an axis. */
  integers(numbers: number | number[] | number[][]): Output {
    const flat = [numbers].flat(2);
    if (!flat.every(Number.isInteger)) throw new Error(`[${flat}] are not all whole numbers`);
    return this.constant(flat, { shape: shapeOf(numbers), dtype: 'int32' });
  }

  op(op: string, inputs: Output[], type: TensorType, attrs?: Attrs): Output {
    return this.multiOp(op, inputs, [type], attrs)[0];
  }

  multiOp(op: string, inputs: Output[], types: TensorType[], attrs: Attrs = NO_ATTRS): Output[] {
    // An equal node would have the same newest input, so only that input's users are searched. Of
    // all the inputs, it has had the least time to collect any.
    const { users } = inputs.reduce((newest, input) => (input.id > newest.id ? input : newest));
    let node = users.find((user) => isSameCall(user, op, inputs, attrs));
    if (!node) {
      node = this.#add({ op, inputs, attrs }, types);
      users.push(node);
    }
    return node.outputs;
  }

  /** Adds an op that creates, changes or reads a variable. Equal ones are never merged. */
  statefulOp(
    op: string,
    inputs: Output[],
    types: TensorType[],
    attrs: Attrs,
    controlInputs?: Node[],
  ): Node {
    return this.#add({ op, inputs, attrs, controlInputs }, types);
  }

  reshape(x: Output, shape: number[]): Output {
    if (tf.util.arraysEqual(x.shape, shape)) return x;
    if (x.node.op === 'Reshape') return this.reshape(x.node.inputs[0], shape);
    return this.op('Reshape', [x, this.integers(shape)], { shape, dtype: x.dtype });
  }

  #add(
    { op, inputs, attrs, controlInputs, elements }: Omit<Node, 'id' | 'outputs'>,
    types: TensorType[],
  ): Node {
    const node: Node = {
      id: ++this.lastId,
      op,
      inputs,
      attrs,
      controlInputs,
      elements,
      outputs: [],
    };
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
