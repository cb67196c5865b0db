import { type Binding, DataType, type OpAttr, type Stored } from '../backend/native/binding.js';
import { OP_RULES, type OpRule } from './ops.js';
import type { Operand, TracedOp } from './trace.js';
import type { Work } from './work.js';

const NUMERIC: ReadonlySet<number> = new Set(Object.values(DataType));

/**
 * A stretch of a step in which nothing that it computes is read: its ops in order, and how their
 * inputs connect. A step without reads is one segment.
 */
export class Segment {
  readonly ops: TracedOp[] = [];
  readonly #binding: Binding;
  readonly #operands = new Map<Stored, Operand>();
  readonly #results: Stored[] = [];
  readonly #feeds: number[] = [];
  readonly #scalars: number[] = [];

  constructor(binding: Binding) {
    this.#binding = binding;
  }

  /** Whether one of its ops gives this tensor. */
  computes(tensor: Stored): boolean {
    return this.#operands.get(tensor)?.kind === 'result';
  }

  /** The op's rule if this call of it may join the segment, and nothing if it must run by itself. */
  admit(name: string, attrs: OpAttr[], inputs: Stored[]): OpRule | undefined {
    const rule = OP_RULES.get(name);
    if (rule === undefined) return undefined;
    let integers = true;
    let known = true;
    for (let position = 0; position < inputs.length; position++) {
      const { dtype, values } = inputs[position];
      if (isConstant(rule, position, inputs.length)) {
        if (!(values instanceof Int32Array)) return undefined;
      } else {
        if (!NUMERIC.has(dtype) || (rule.floatOnly && dtype !== DataType.float32)) return undefined;
        integers &&= dtype === DataType.int32;
        known &&= !this.computes(inputs[position]);
      }
    }
    // Indices get read, to check their range. Working them out at once keeps the step in one piece.
    if (known && (integers || attrs.some(isCastToInteger))) return undefined;
    return name === 'UnsortedSegmentSum' && !this.#inRange(inputs[1], inputs[2]) ? undefined : rule;
  }

  /** Describes the inputs of an admitted call, and takes what it needs of those from outside. */
  connect(rule: OpRule, inputs: Stored[]): Operand[] {
    return inputs.map((input, position): Operand => {
      if (isConstant(rule, position, inputs.length)) {
        return { kind: 'constant', shape: input.shape, values: input.values as Int32Array };
      }
      let operand = this.#operands.get(input);
      if (operand === undefined) {
        operand = this.#take(input);
        this.#operands.set(input, operand);
      }
      return operand;
    });
  }

  /** Appends an op, with the tensors that stand for its outputs. */
  append(op: TracedOp, outputs: Stored[]): void {
    this.ops.push(op);
    for (const output of outputs) {
      this.#operands.set(output, { kind: 'result', index: this.#results.push(output) - 1 });
    }
  }

  /** Has `run` work out the results that are not yet disposed, and gives them their tensors. */
  compute(run: (work: Work) => number[]): void {
    const fetches: number[] = [];
    this.#results.forEach(({ refCount }, index) => {
      if (refCount > 0) fetches.push(index);
    });
    if (fetches.length === 0) return;
    const ids = run({ ops: this.ops, feeds: this.#feeds, scalars: this.#scalars, fetches });
    fetches.forEach((index, position) => {
      this.#results[index].id = ids[position];
    });
  }

  #take(input: Stored): Operand {
    const { shape, dtype, values } = input;
    if (values !== null) {
      if (shape.length === 0 && dtype === DataType.float32) {
        return { kind: 'scalar', index: this.#scalars.push(values[0] as number) - 1 };
      }
      input.id = this.#binding.createTensor(shape, dtype, values);
      input.values = null;
    }
    return { kind: 'feed', index: this.#feeds.push(input.id) - 1, shape, dtype };
  }

  #inRange(indices: Stored, count: Stored): boolean {
    if (this.computes(indices)) return false;
    const [limit] = count.values as Int32Array;
    const values = (indices.values ?? this.#binding.tensorDataSync(indices.id)) as Int32Array;
    return values.every((index) => index < limit);
  }
}

function isConstant({ constants }: OpRule, position: number, inputCount: number): boolean {
  return constants.includes(position) || constants.includes(position - inputCount);
}

function isCastToInteger({ name, value }: OpAttr): boolean {
  return name === 'DstT' && value === DataType.int32;
}
