import type { Elements, Graph, KernelCall, Spec } from './graph.js';

/** How a device lowers the constants and kernel calls of a graph. */
export interface Interpreter<Operand> {
  constant(elements: Elements, spec: Spec): Operand;
  /** @param mixed Whether the call was made under mixed precision. */
  kernel(call: KernelCall, operands: Operand[], mixed: boolean): Operand[];
}

/** Lowers each instruction of a graph in order, inlining nested graphs, and returns the outputs. */
export function interpret<Operand>(
  graph: Graph,
  inputs: Operand[],
  interpreter: Interpreter<Operand>,
  isMixed = false,
): Operand[] {
  const values: Operand[] = [];
  let nextInput = 0;
  for (const instruction of graph.instructions) {
    if (instruction.kind === 'input') values.push(inputs[nextInput++]);
    else if (instruction.kind === 'constant') {
      values.push(interpreter.constant(instruction.elements, instruction.spec));
    } else {
      const { op } = instruction;
      const operands = instruction.inputs.map((slot) => values[slot]);
      const mixed = isMixed || instruction.mixed;
      const outputs =
        op.kind === 'graph'
          ? interpret(op.graph, operands, interpreter, mixed)
          : interpreter.kernel(op.call, operands, mixed);
      for (const output of outputs) values.push(output);
    }
  }
  return graph.outputs.map((slot) => values[slot]);
}
