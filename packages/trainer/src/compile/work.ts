import { type Binding, DataType } from '../backend/native/binding.js';
import type { Operand, TracedOp } from './trace.js';

/** Ops that have been deferred, with all that it takes to run them. */
export interface Work {
  ops: TracedOp[];
  /** The ids of the tensors that `feed` operands stand for. */
  feeds: number[];
  /** The values of the `scalar` operands. */
  scalars: number[];
  /** The indices of the results that are wanted. */
  fetches: number[];
}

/** Runs the ops one by one, as they would have run undeferred, and returns the ids of the fetches. */
export function runEagerly(binding: Binding, { ops, feeds, scalars, fetches }: Work): number[] {
  const lastUse: number[] = [];
  ops.forEach(({ inputs }, position) => {
    for (const input of inputs) if (input.kind === 'result') lastUse[input.index] = position;
  });
  for (const index of fetches) lastUse[index] = ops.length;

  const results: number[] = [];
  // By op, the tensors that are needed no more once it has run.
  const spent = ops.map((): number[] => []);
  ops.forEach(({ name, attrs, inputs, outputs }, position) => {
    const idOf = (input: Operand): number => {
      if (input.kind === 'result') return results[input.index];
      if (input.kind === 'feed') return feeds[input.index];
      const id =
        input.kind === 'scalar'
          ? binding.createTensor([], DataType.float32, Float32Array.of(scalars[input.index]))
          : binding.createTensor(input.shape, DataType.int32, input.values);
      spent[position].push(id);
      return id;
    };
    for (const { id } of binding.executeOp(name, attrs, inputs.map(idOf), outputs.length)) {
      spent[lastUse[results.length] ?? position]?.push(id);
      results.push(id);
    }
    for (const id of spent[position]) binding.deleteTensor(id);
  });
  return fetches.map((index) => results[index]);
}
