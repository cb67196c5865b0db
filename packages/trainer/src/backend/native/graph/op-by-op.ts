import { AttrType, type Binding, DataType, type OpAttr } from '../binding.js';
import type { Attr, Attrs, Output } from './builder.js';
import type { Plan } from './plan.js';

/** Runs a plan on the handles of its inputs, and gives new handles for its outputs. */
export type RunPlan = (inputs: number[]) => number[];

/** Runs a plan with one call of the addon for each op. Nothing needs loading for that. */
export function opByOp(binding: Binding, { inputs, nodes, outputs }: Plan): RunPlan {
  const lastUse = new Map<Output, number>();
  nodes.forEach((node, position) => {
    for (const output of node.outputs) lastUse.set(output, position);
    for (const input of node.inputs) lastUse.set(input, position);
  });
  for (const kept of [...inputs, ...outputs]) lastUse.delete(kept);
  const steps = nodes.map((node) => ({
    node,
    attrs: toOpAttrs(node.attrs),
    /** The tensors that are needed no more once this node has run. */
    spent: [] as Output[],
  }));
  for (const [output, position] of lastUse) steps[position].spent.push(output);

  return (given) => {
    const handles = new Map(inputs.map((input, index) => [input, given[index]]));
    const handleOf = (output: Output): number => handles.get(output) as number;
    const take = (output: Output): number => {
      const handle = handleOf(output);
      handles.delete(output);
      return handle;
    };
    try {
      for (const { node, attrs, spent } of steps) {
        const [first] = node.outputs;
        if (node.elements) {
          handles.set(
            first,
            binding.createTensor(first.shape, DataType[first.dtype], node.elements),
          );
        } else {
          binding
            .executeOp(node.op, attrs, node.inputs.map(handleOf), node.outputs.length)
            .forEach(({ id }, index) => void handles.set(node.outputs[index], id));
        }
        for (const output of spent) binding.deleteTensor(take(output));
      }
      return outputs.map(take);
    } finally {
      // Any others are left only after a failure.
      inputs.forEach(take);
      for (const handle of handles.values()) binding.deleteTensor(handle);
    }
  };
}

export function toOpAttrs(attrs: Attrs): OpAttr[] {
  return Object.entries(attrs).map(([name, attr]) => toOpAttr(name, attr));
}

function toOpAttr(name: string, value: Attr): OpAttr {
  if (typeof value === 'string') return { name, type: AttrType.string, value };
  if (typeof value === 'boolean') return { name, type: AttrType.bool, value };
  if (typeof value === 'number' || Array.isArray(value)) return { name, type: AttrType.int, value };
  if ('shape' in value) return { name, type: AttrType.shape, value: value.shape };
  return 'float' in value
    ? { name, type: AttrType.float, value: value.float }
    : { name, type: AttrType.type, value: DataType[value.type] };
}
