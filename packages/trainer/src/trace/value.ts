import type * as tf from '@tensorflow/tfjs';
import type { Elements, Graph, Instruction, Op, Spec } from '../backend/graph.js';

/** An op that has been called, and has not run yet. */
export interface Node {
  readonly op: Op;
  readonly inputs: Value[];
  readonly outputs: Value[];
  /** Whether it was called under mixed precision. */
  readonly mixed: boolean;
}

let lastSerial = 0;

/**
 * The data of a tensor, which also serves as its `dataId`. Its elements never change, but where
 * they are stored does. A value with none of `node`, `buffer`, `host` and `fill` is a placeholder:
 * an input of a function being traced.
 */
export class Value {
  /** Higher for later values. */
  readonly serial: number = ++lastSerial;
  readonly spec: Spec;
  /** Private, so that printing or copying a tensor does not reach the whole backend. */
  readonly #owner: object;
  /** The number of tensors that refer to it. */
  refs = 1;
  /** The op that will compute it. */
  node: Node | undefined = undefined;
  /** The id of its buffer on the device, or 0. */
  buffer = 0;
  /** Its elements, if it is small, or of a type that the device lacks. */
  host: tf.backend_util.BackendValues | undefined = undefined;
  /** The number that every element equals, if that is known, as after `tf.zeros`. */
  fill: number | undefined = undefined;
  /** Whether a variable has held it. Such a value lives on the device, however small it is. */
  isState = false;
  /**
   * Whether its one number is compiled in as a constant, which makes an op such as `pow` far
   * quicker.
   */
  isLiteral = false;
  /** Bounds on its elements, if they were computed for checking indices. */
  range: [min: number, max: number] | undefined = undefined;
  /** Its number in the graph that {@link toGraph} is building, or -1. */
  slot = -1;

  constructor(spec: Spec, owner: object) {
    this.#owner = owner;
    this.spec = spec;
  }

  /** The backend that made it. */
  get owner(): object {
    return this.#owner;
  }

  /** In JSON it is empty, like the `dataId` of any backend, because its fields may form a cycle. */
  toJSON(): object {
    return {};
  }
}

/** What {@link toGraph} returns. */
export interface BuiltGraph {
  readonly graph: Graph;
  /** The values that the graph takes as inputs, in order. */
  readonly inputs: Value[];
  /** Equal for graphs that compute the same, provided that their constants are single numbers. */
  readonly key: string;
}

/**
 * Turns nodes into a graph that gives `outputs`. A value that none of the nodes computes becomes a
 * constant if `constantOf` gives its elements, and otherwise an input.
 */
export function toGraph(
  nodes: readonly Node[],
  outputs: readonly Value[],
  constantOf: (value: Value) => Elements | undefined,
): BuiltGraph {
  const instructions: Instruction[] = [];
  const inputs: Value[] = [];
  const numbered: Value[] = [];
  const key: (number | string)[] = [];

  const slotOf = (value: Value): number => {
    if (value.slot < 0) {
      const { spec } = value;
      const elements = constantOf(value);
      if (elements === undefined) {
        instructions.push({ kind: 'input', spec });
        inputs.push(value);
      } else {
        instructions.push({ kind: 'constant', spec, elements });
        key.push(typeof elements === 'number' ? `=${elements}` : '=');
      }
      value.slot = numbered.push(value) - 1;
    }
    key.push(value.slot);
    return value.slot;
  };

  try {
    for (const node of nodes) {
      const { op, mixed } = node;
      // An op's id also identifies its input specs. It is negated to tell it from the slots.
      key.push(-2 * op.id - Number(mixed));
      instructions.push({ kind: 'op', op, inputs: node.inputs.map(slotOf), mixed });
      for (const output of node.outputs) output.slot = numbered.push(output) - 1;
    }
    const graph = { instructions, outputs: outputs.map(slotOf) };
    return { graph, inputs, key: key.join() };
  } finally {
    for (const value of numbered) value.slot = -1;
  }
}
