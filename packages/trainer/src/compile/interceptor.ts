import type * as tf from '@tensorflow/tfjs';
import type { Binding, NativeBackend, OpAttr, Stored } from '../backend/native/binding.js';
import { Executor } from './executor.js';
import { Segment } from './segment.js';
import { type Spec, Traces } from './trace.js';
import { copyUploads } from './uploads.js';
import { runEagerly, type Work } from './work.js';

/** Steps that never repeat would grow the traces for ever. At this many ops they start afresh. */
const MAX_TRACED_OPS = 100_000;

/** The members of the backend through which ops are run, and tensors read and freed. */
type Gateway = Pick<
  NativeBackend,
  'binding' | 'executeSingleOutput' | 'executeMultipleOutputs' | 'getInputTensorIds' | 'readSync'
>;

/**
 * Stands between the native kernels and TensorFlow for the length of a step.
 *
 * While a segment's calls repeat a known trace, they are answered with tensors that have the
 * recorded shapes and no data yet. The data comes when the segment ends: at a read, at an op that
 * cannot be deferred, or with the step. A call that leaves the known traces has all before it run,
 * and the rest of that segment runs at once and is recorded.
 */
export class Interceptor {
  readonly #backend: NativeBackend;
  readonly #stock: Gateway;
  readonly #intercepting: Gateway;
  readonly #executor: Executor;
  #traces = new Traces();
  #segment: Segment;
  #deferring = true;
  /** Tensors that were freed while deferred ops may still need them. */
  readonly #freed: number[] = [];

  constructor(backend: NativeBackend) {
    copyUploads(backend);
    const { binding, executeSingleOutput, executeMultipleOutputs, getInputTensorIds, readSync } =
      backend;
    this.#backend = backend;
    this.#stock = {
      binding,
      executeSingleOutput,
      executeMultipleOutputs,
      getInputTensorIds,
      readSync,
    };
    this.#executor = new Executor(binding);
    this.#segment = new Segment(binding);

    const deleteTensor: Binding['deleteTensor'] = (id) => {
      if (this.#deferring && this.#segment.ops.length > 0) this.#freed.push(id);
      else binding.deleteTensor(id);
    };
    this.#intercepting = {
      binding: Object.create(binding, { deleteTensor: { value: deleteTensor } }),
      executeSingleOutput: (name, attrs, inputs) => this.#execute(name, attrs, inputs, 1)[0],
      executeMultipleOutputs: (name, attrs, inputs, count) =>
        this.#execute(name, attrs, inputs, count),
      // Summaries and SavedModels go to the binding by themselves, and get their inputs here.
      getInputTensorIds: (inputs) => {
        this.#endSegment();
        return getInputTensorIds.call(backend, inputs);
      },
      readSync: (dataId) => {
        if (this.#segment.computes(backend.tensorMap.get(dataId))) this.#endSegment();
        return readSync.call(backend, dataId);
      },
    };
  }

  /** Why graphs cannot be trusted, once there is a reason. */
  get doubt(): string | undefined {
    return this.#executor.doubt;
  }

  /** Runs a step. However it ends, every tensor that it leaves has its data. */
  run<T>(step: () => T): T {
    Object.assign(this.#backend, this.#intercepting);
    try {
      return step();
    } finally {
      Object.assign(this.#backend, this.#stock);
      this.#endSegment();
      if (this.#traces.size > MAX_TRACED_OPS) this.clear();
    }
  }

  /** Forgets every trace, and frees the graphs. */
  clear(): void {
    this.#traces = new Traces();
    this.#executor.clear();
  }

  #execute(name: string, attrs: OpAttr[], tensors: tf.TensorInfo[], count: number): tf.Tensor[] {
    const segment = this.#segment;
    const inputs = tensors.map(this.#stored);
    const rule = segment.admit(name, attrs, inputs);
    if (rule === undefined) {
      if (inputs.some((input) => segment.computes(input))) this.#endSegment();
      return this.#executeNow(name, attrs, tensors, count);
    }

    const call = { name, attrs, inputs: segment.connect(rule, inputs) };
    const branch = segment.ops.at(-1) ?? this.#traces;
    const known = this.#traces.find(branch, call);
    if (known) {
      const outputs = known.outputs.map(this.#promise);
      segment.append(known, outputs.map(this.#stored));
      return outputs;
    }

    this.#catchUp((work) => runEagerly(this.#stock.binding, work));
    try {
      const outputs = this.#executeNow(name, attrs, tensors, count);
      const stored = outputs.map(this.#stored);
      segment.append(this.#traces.add(branch, call, stored), stored);
      return outputs;
    } catch (error) {
      // The step may catch it and go on, and the segment has taken inputs for an op that it lacks.
      this.#endSegment();
      throw error;
    }
  }

  #executeNow(name: string, attrs: OpAttr[], tensors: tf.TensorInfo[], count: number): tf.Tensor[] {
    const ids = this.#stock.getInputTensorIds.call(this.#backend, tensors);
    const handles = this.#stock.binding.executeOp(name, attrs, ids, count);
    return handles.map((handle) => this.#backend.createOutputTensor(handle));
  }

  #endSegment(): void {
    try {
      this.#catchUp((work) => this.#executor.run(work));
    } finally {
      this.#segment = new Segment(this.#stock.binding);
      this.#deferring = true;
    }
  }

  /** Runs whatever has been deferred, and defers no more of this segment. */
  #catchUp(run: (work: Work) => number[]): void {
    if (!this.#deferring) return;
    this.#deferring = false;
    this.#segment.compute(run);
    for (const id of this.#freed.splice(0)) this.#stock.binding.deleteTensor(id);
  }

  readonly #stored = ({ dataId }: tf.TensorInfo): Stored => this.#backend.tensorMap.get(dataId);

  readonly #promise = ({ shape, dtype }: Spec): tf.Tensor =>
    this.#backend.createOutputTensor({ id: -1, shape, dtype });
}
