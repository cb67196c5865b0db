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

/** Fewer nodes than this run sooner one by one than through a session. */
const MIN_NODES = 20;
/**
 * Opening a session takes about as long as it saves in this many runs. The first few programs are
 * likely to be a run's steps, and get theirs on trust. Any other must have run this often already.
 */
const RUNS_TO_PAY = 32;
const FIRST_RUNS_TO_PAY = 2;
/** A session takes about 9 kB for each node. Beyond the first, those that are open stay within this. */
const MAX_NODES = 30_000;

/** A buffer's id is never 0, which a handle of the addon can be. */
export const bufferOf = (handle: number): number => (handle < 0 ? handle : handle + 1);
export const handleOf = (buffer: number): number => (buffer < 0 ? buffer : buffer - 1);

/** Runs programs on native TensorFlow: op by op at first, and in a session once that will pay. */
export class NativeDevice implements Device {
  readonly isSynchronous = true;
  readonly #native: NativeBackend;
  readonly #warn: (line: string) => void;
  readonly #hasOneDnn: boolean;
  readonly #executables = new Map<number, Executable>();
  #lastProgram = 0;
  /** Whether a session has failed. No more are opened until a run's end unloads every program. */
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
      if (this.#deservesSession(executable)) this.#openSession(executable, inputs, outputs);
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

  #deservesSession({ plan, runs, hasSession }: Executable): boolean {
    // A session takes its inputs through host memory, and the addon runs none that has no inputs.
    if (hasSession || this.#native.isUsingGpuDevice || plan.inputs.length === 0) return false;
    if (this.#hasFailed || plan.nodes.length < MIN_NODES || runs < FIRST_RUNS_TO_PAY) return false;
    const open = [...this.#executables.values()].filter((each) => each.hasSession);
    const nodes = open.reduce((total, each) => total + each.plan.nodes.length, plan.nodes.length);
    if (open.length > 0 && nodes > MAX_NODES) return false;
    return runs >= Math.min(FIRST_RUNS_TO_PAY * 2 ** open.length, RUNS_TO_PAY);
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
