// Runs a function once on placeholders, and repeats what it did as a single op.
import * as tf from '@tensorflow/tfjs';
import { type Elements, nextOpId, type Op, specOf } from '../../backend/graph.js';
import { lengthOf } from '../graph-cache.js';
import { infoOf, toValue } from '../lazy/kernels.js';
import type { LazyBackend } from '../lazy/lazy-backend.js';
import { type Trace, Untraceable } from '../trace.js';
import { toGraph, Value } from '../value.js';

/** What a recorded function returns. A gradient that does not exist is `undefined`. */
export type Results = (tf.Tensor | undefined)[];

/** The tensors of a call. */
export interface Operands {
  /** The tensors that the function gets as arguments. */
  readonly args: readonly tf.Tensor[];
  /** The tensors that it reaches by itself, such as a layer's weights. It may assign variables. */
  readonly state?: readonly tf.Tensor[];
}

/** What a function did. Its operands are numbered in the order: arguments, state, seeds. */
export interface Recording {
  readonly op: Op & { kind: 'graph' };
  /** The operand for each of the op's inputs. */
  readonly inputs: number[];
  /** Whether each result exists. Those that do are the op's first outputs. */
  readonly results: boolean[];
  /** For each output after the results, the index in `state` of the variable it is assigned to. */
  readonly assigned: number[];
  /** The number of random draws, each of which needs a seed. */
  readonly draws: number;
  /** The number of its instructions. */
  readonly length: number;
}

interface RecordOptions {
  /** Sentinel numbers for the first arguments. A scalar made from one becomes that argument. */
  readonly standIns?: number[];
  /** Leaves out what the function assigns to variables. */
  readonly dropsAssignments?: boolean;
}

/**
 * Traces `run`. It changes no tensor and takes no number from `Math.random`.
 *
 * @throws `Untraceable` if it reads a tensor or uses one that is not among the operands.
 */
export function record(
  backend: LazyBackend,
  { args, state = [] }: Operands,
  run: (args: tf.Tensor[]) => Results,
  { standIns = [], dropsAssignments = false }: RecordOptions = {},
): Recording {
  if (new Set(state).size < state.length) throw new Untraceable('it holds a tensor twice');
  return isolate(backend, (trace) => {
    const tensors = [...args, ...state].map(({ shape, dtype }) =>
      tf.engine().makeTensorFromTensorInfo(infoOf(backend.create(specOf(shape, dtype)))),
    );
    const placeholders = tensors.map(({ dataId }) => dataId as Value);
    for (const [index, number] of standIns.entries())
      trace.standIns.set(number, placeholders[index]);

    swapData(state, tensors.slice(args.length));
    try {
      const returned = run(tensors.slice(0, args.length));
      const assigned = [...state.keys()].filter(
        (index) => !dropsAssignments && state[index].dataId !== placeholders[args.length + index],
      );
      const outputs = [...returned, ...assigned.map((index) => state[index])]
        .filter((tensor) => tensor !== undefined)
        .map((tensor) => toValue(backend, tensor));
      const { op, inputs } = toOp(trace, [...placeholders, ...trace.seeds], outputs);
      return {
        op,
        inputs,
        results: returned.map((result) => result !== undefined),
        assigned,
        draws: trace.seeds.length,
        length: lengthOf(op.graph, backend.device),
      };
    } finally {
      swapData(state, tensors.slice(args.length));
    }
  });
}

/**
 * Like {@link record}, but returns `null` on any error. The caller then runs the function without
 * recording, which throws the error again if it is a real one.
 */
export function tryToRecord(...call: Parameters<typeof record>): Recording | null {
  try {
    return record(...call);
  } catch {
    return null;
  }
}

/** Repeats a recording on other operands of the same specs. */
export function replay(
  backend: LazyBackend,
  { op, inputs, results, assigned }: Recording,
  { args, state = [] }: Operands,
  seeds: readonly tf.Tensor[] = [],
): Results {
  if (!backend.mode.isStep) backend.queue.launchIfLong();
  const operands = args.concat(state, seeds);
  backend.opLog?.push(op.id);
  const outputs = backend.call(
    op,
    inputs.map((index) => toValue(backend, operands[index])),
  );
  const engine = tf.engine();
  let next = 0;
  const tensors = results.map((exists) =>
    exists ? engine.makeTensorFromTensorInfo(infoOf(outputs[next++])) : undefined,
  );
  for (const index of assigned) {
    const value = outputs[next++];
    (state[index] as tf.Variable).assign(infoOf(value) as tf.Tensor);
    backend.disposeData(value);
  }
  return tensors;
}

/** The shapes and types of tensors, as part of a cache key. */
export function specsKey(tensors: readonly tf.Tensor[]): string {
  let key = '';
  for (const { dataId, shape, dtype } of tensors)
    key += dataId instanceof Value ? dataId.spec.key : specOf(shape, dtype).key;
  return key;
}

/** Runs `work` with a trace, a scope and a tape of its own. */
function isolate<Result>(backend: LazyBackend, work: (trace: Trace) => Result): Result {
  const { state } = tf.engine();
  const { activeTape, gradientDepth, kernelDepth } = state;
  const { trace: outerTrace, opLog } = backend;
  const trace: Trace = {
    nodes: [],
    firstSerial: new Value(specOf([], 'bool'), backend).serial,
    seeds: [],
    standIns: new Map(),
    bounds: [],
  };
  Object.assign(state, { activeTape: [], gradientDepth: 0, kernelDepth: 0 });
  Object.assign(backend, { trace, opLog: undefined });
  tf.engine().startScope();
  try {
    return backend.withMode({ isStep: true, mixed: false }, () => work(trace));
  } finally {
    tf.engine().endScope();
    Object.assign(state, { activeTape, gradientDepth, kernelDepth });
    Object.assign(backend, { trace: outerTrace, opLog });
  }
}

function swapData(these: readonly tf.Tensor[], those: readonly tf.Tensor[]): void {
  these.forEach((tensor, index) => {
    [tensor.dataId, those[index].dataId] = [those[index].dataId, tensor.dataId];
  });
}

function toOp(trace: Trace, operands: Value[], outputs: Value[]): Pick<Recording, 'op' | 'inputs'> {
  const positions = new Map(operands.map((operand, index) => [operand, index]));
  const { graph, inputs } = toGraph(trace.nodes, outputs, (value) => {
    if (positions.has(value)) return undefined;
    if (value.serial < trace.firstSerial) throw new Untraceable('it uses a tensor from outside');
    return value.fill ?? (value.host as Elements);
  });
  const bounds = trace.bounds
    .map(([indices, bound]) => ({ ...bound, input: inputs.indexOf(indices) }))
    .filter(({ input }) => input >= 0);
  return {
    op: { kind: 'graph', id: nextOpId(), graph, outputs: outputs.map(({ spec }) => spec), bounds },
    inputs: inputs.map((input) => positions.get(input) as number),
  };
}
