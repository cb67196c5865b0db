import { messageOf } from '@pkg/shared/errors';
import type * as tf from '@tensorflow/tfjs';
import type { Device, KernelTraits, Program } from '../device.js';
import type { KernelCall, Spec } from '../graph.js';
import { DataType, type NativeBackend } from './binding.js';
import { Executable } from './executable.js';
import type { ElementType } from './graph/builder.js';
import { planOf } from './graph/plan.js';
import { describeKernel } from './lowerings/table.js';
import { hasOneDnn } from './one-dnn.js';
import { copyUploads } from './uploads.js';

/** A plan with fewer nodes than this runs faster op by op than in a session. */
const MIN_NODES = 20;
/**
 * A session saves as much time in this many runs as it takes to open, so a program must run this
 * often before it gets one. The first few programs need not wait that long, because they are likely
 * to be training steps: the wait starts at `MIN_RUNS` and doubles with each open session.
 */
const BREAK_EVEN_RUNS = 32;
const MIN_RUNS = 2;
/**
 * The limit on the nodes of all open sessions, which take about 9 kB of memory each. The first
 * session may exceed it.
 */
const MAX_NODES = 30_000;

/** Converts the addon's handle to a `Device` buffer id. A handle can be 0, and an id must not. */
export const bufferOf = (handle: number): number => (handle < 0 ? handle : handle + 1);
export const handleOf = (buffer: number): number => (buffer < 0 ? buffer : buffer - 1);

/**
 * Runs programs on native TensorFlow: op by op at first, and in a session once they have run often
 * enough to repay opening one.
 */
export class NativeDevice implements Device {
  readonly isSynchronous = true;
  readonly #native: NativeBackend;
  readonly #warn: (line: string) => void;
  readonly #hasOneDnn: boolean;
  readonly #executables = new Map<number, Executable>();
  #lastProgram = 0;
  /**
   * Whether a session has failed to open. No more are tried until every program has been unloaded,
   * as happens when a training run ends.
   */
  #hasFailed = false;

  constructor(native: NativeBackend, warn: (line: string) => void) {
    copyUploads(native);
    this.#native = native;
    this.#warn = warn;
    this.#hasOneDnn = hasOneDnn(native);
  }

  describe(call: KernelCall): KernelTraits | undefined {
    return describeKernel(call, this.#hasOneDnn);
  }

  compile(program: Program): number {
    const plan = planOf(program, this.#hasOneDnn);
    const executable = new Executable(this.#native.binding, plan, program.feeds);
    this.#executables.set(++this.#lastProgram, executable);
    return this.#lastProgram;
  }

  unload(program: number): void {
    this.#executables.get(program)?.dispose();
    this.#executables.delete(program);
    this.#hasFailed &&= this.#executables.size > 0;
  }

  upload(values: tf.TypedArray, { shape, dtype }: Spec): number {
    const type = DataType[dtype as ElementType];
    return bufferOf(this.#native.binding.createTensor(shape, type, values));
  }

  launch(program: number, buffers: number[], packed: Int32Array): number[] {
    const executable = this.#executables.get(program) as Executable;
    return executable.withInputs(buffers.map(handleOf), packed, (inputs) => {
      const outputs = executable.run(inputs);
      if (this.#shouldOpenSession(executable)) this.#openSession(executable, inputs, outputs);
      return outputs.map(bufferOf);
    });
  }

  async read(buffer: number): Promise<tf.TypedArray> {
    return this.readSync(buffer);
  }

  readSync(buffer: number): tf.TypedArray {
    return this.#native.binding.tensorDataSync(handleOf(buffer)) as tf.TypedArray;
  }

  free(buffer: number): void {
    this.#native.binding.deleteTensor(handleOf(buffer));
  }

  waitForRoom(): undefined {
    return undefined;
  }

  #shouldOpenSession({ plan, runs, hasSession }: Executable): boolean {
    // A session takes its inputs through host memory, which rules out a GPU. The addon also cannot
    // run a session that has no inputs.
    if (hasSession || this.#native.isUsingGpuDevice || plan.inputs.length === 0) return false;
    if (this.#hasFailed || plan.nodes.length < MIN_NODES || runs < MIN_RUNS) return false;
    const open = [...this.#executables.values()].filter((each) => each.hasSession);
    const nodes = open.reduce((total, each) => total + each.plan.nodes.length, plan.nodes.length);
    if (open.length > 0 && nodes > MAX_NODES) return false;
    return runs >= Math.min(MIN_RUNS * 2 ** open.length, BREAK_EVEN_RUNS);
  }

  #openSession(executable: Executable, inputs: number[], outputs: number[]): void {
    try {
      executable.openSession(inputs, outputs);
    } catch (error) {
      this.#hasFailed = true;
      const [reason] = messageOf(error).split('\n');
      this.#warn(`A step cannot run as a TensorFlow graph: ${reason}. It runs op by op instead.`);
    }
  }
}
