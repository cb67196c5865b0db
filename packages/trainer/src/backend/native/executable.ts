import type { Feed } from '../device.js';
import { type Binding, DataType } from './binding.js';
import type { Output } from './graph/builder.js';
import { opByOp, type RunPlan } from './graph/op-by-op.js';
import type { Plan } from './graph/plan.js';
import { openSession, type Session } from './graph/session.js';
import { withSmallProducts } from './graph/small-products.js';

/** A plan that can be run. It runs op by op until it is given a session. */
export class Executable {
  readonly plan: Plan;
  /** How many times it has run. */
  runs = 0;
  readonly #binding: Binding;
  readonly #feeds: Feed[];
  readonly #opByOp: RunPlan;
  #session: Session | undefined;

  constructor(binding: Binding, plan: Plan, feeds: Feed[]) {
    this.#binding = binding;
    this.plan = plan;
    this.#feeds = feeds;
    this.#opByOp = opByOp(binding, plan);
  }

  get hasSession(): boolean {
    return this.#session !== undefined;
  }

  /**
   * Calls `use` with a handle for each of the plan's inputs. Packed inputs become tensors that last
   * only for that call.
   */
  withInputs<Result>(
    buffers: number[],
    packed: Int32Array,
    use: (inputs: number[]) => Result,
  ): Result {
    const made: number[] = [];
    let [nextBuffer, end] = [0, 0];
    const inputs = this.#feeds.map((feed, index) => {
      if (feed.kind === 'buffer') return buffers[nextBuffer++];
      end += feed.words;
      made.push(this.#unpack(packed.subarray(end - feed.words, end), this.plan.inputs[index]));
      return made[made.length - 1];
    });
    try {
      return use(inputs);
    } finally {
      for (const handle of made) this.#binding.deleteTensor(handle);
    }
  }

  run(inputs: number[]): number[] {
    this.runs++;
    return (this.#session?.run ?? this.#opByOp)(inputs);
  }

  /**
   * Opens a session for later runs to use. It tries the faster ops for small products first.
   *
   * @param expected The outputs that these inputs gave op by op.
   * @throws If the session does not give the same outputs, bit for bit.
   */
  openSession(inputs: number[], expected: number[]): void {
    const quicker = withSmallProducts(this.plan);
    try {
      this.#openChecked(quicker ?? this.plan, inputs, expected);
    } catch (error) {
      if (!quicker) throw error;
      this.#openChecked(this.plan, inputs, expected);
    }
  }

  dispose(): void {
    this.#session?.close();
  }

  #openChecked(plan: Plan, inputs: number[], expected: number[]): void {
    const session = openSession(this.#binding, plan);
    try {
      const outputs = session.run(inputs);
      const isSame = outputs.every((id, at) => this.#bytes(id).equals(this.#bytes(expected[at])));
      for (const handle of outputs) this.#binding.deleteTensor(handle);
      if (!isSame) throw new Error('its result is not that of its ops');
    } catch (error) {
      session.close();
      throw error;
    }
    this.#session = session;
  }

  #unpack(words: Int32Array, { shape, dtype }: Output): number {
    const floats = (): Float32Array =>
      new Float32Array(words.buffer, words.byteOffset, words.length);
    const values =
      dtype === 'float32' ? floats() : dtype === 'bool' ? Uint8Array.from(words) : words;
    return this.#binding.createTensor(shape, DataType[dtype], values);
  }

  #bytes(handle: number): Buffer {
    return Buffer.from((this.#binding.tensorDataSync(handle) as Uint8Array).buffer);
  }
}
