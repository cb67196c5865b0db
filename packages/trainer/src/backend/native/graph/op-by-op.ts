import { AttrType, type Binding, DataType, type OpAttr } from '../binding.js';
import type { Attr, Attrs, Output } from './builder.js';
import type { Plan } from './plan.js';

/** Runs a plan on the handles of its inputs, and gives new handles for its outputs. */
export type RunPlan = (inputs: number[]) => number[];

/** Runs a plan with one call of the addon for each op. Unlike a session, this needs no loading. */
export function opByOp(binding: Binding, { inputs, nodes, outputs, lastId }: Plan): RunPlan {
  /**
   * For each tensor's id, the id of the last node that uses it, after which it is freed. The plan's
   * inputs and outputs get 0, because they belong to the caller.
   */
  const lastUser = new Int32Array(lastId + 1);
  for (const node of nodes) {
    for (const { id } of node.outputs) lastUser[id] = node.id;
    for (const { id } of node.inputs) lastUser[id] = node.id;
  }
  for (const { id } of [...inputs, ...outputs]) lastUser[id] = 0;

  return (given) => {
    const handles = new Array<number | undefined>(lastId + 1);
    const handleOf = ({ id }: Output): number => handles[id] as number;
    const free = ({ id }: Output): void => {
      if (handles[id] !== undefined) binding.deleteTensor(handles[id]);
      handles[id] = undefined;
    };
    for (const [index, { id }] of inputs.entries()) handles[id] = given[index];
    try {
      for (const node of nodes) {
        const { id, op, attrs, elements, outputs: results } = node;
        if (elements) {
          const [{ shape, dtype }] = results;
          handles[id + 1] = binding.createTensor(shape, DataType[dtype], elements);
        } else {
          const operands = node.inputs.map(handleOf);
          const made = binding.executeOp(op, toOpAttrs(attrs), operands, results.length);
          for (let index = 0; index < made.length; index++)
            handles[id + 1 + index] = made[index].id;
        }
        for (const input of node.inputs) if (lastUser[input.id] === id) free(input);
        for (const result of results) if (lastUser[result.id] === id) free(result);
      }
    } catch (error) {
      for (const node of nodes) node.outputs.forEach(free);
      throw error;
    }
    return outputs.map(handleOf);
  };
}

export function toOpAttrs(attrs: Attrs): OpAttr[] {
  const list: OpAttr[] = [];
  for (const name in attrs) list.push(toOpAttr(name, attrs[name]));
  return list;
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
