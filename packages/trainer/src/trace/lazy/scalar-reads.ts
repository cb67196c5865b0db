import type * as tf from '@tensorflow/tfjs';
import { type Device, DeviceKernel } from '../../backend/device.js';
import { specOf } from '../../backend/graph.js';
import type { Value } from '../value.js';
import type { Launcher } from './launcher.js';

const MIN_BATCH = 32;
const DTYPES = ['float32', 'int32', 'bool'] as const;

interface Request {
  readonly value: Value;
  readonly resolve: (values: tf.TypedArray | Promise<tf.TypedArray>) => void;
  readonly reject: (error: unknown) => void;
}

/** Batches the scalar reads of one turn of the event loop into one read from the device. */
export class ScalarReads {
  readonly #device: Device;
  readonly #launcher: Launcher;
  #requests: Request[] = [];

  constructor(device: Device, launcher: Launcher) {
    this.#device = device;
    this.#launcher = launcher;
  }

  get isEmpty(): boolean {
    return this.#requests.length === 0;
  }

  /** The value must keep its buffer until {@link send} has been called. */
  add(value: Value): Promise<tf.TypedArray> {
    return new Promise((resolve, reject) => this.#requests.push({ value, resolve, reject }));
  }

  /** Starts the pending reads. If that fails, their promises reject. */
  send(): void {
    const requests = this.#requests;
    if (requests.length === 0) return;
    this.#requests = [];
    try {
      this.#read(requests);
    } catch (error) {
      for (const { reject } of requests) reject(error);
    }
  }

  #read(requests: Request[]): void {
    if (requests.length === 1) {
      const [{ value, resolve }] = requests;
      resolve(this.#device.read(value.buffer, value.spec));
      return;
    }

    // Each count of scalars needs its own program, so each type's count is padded to a power of
    // two.
    const values: Value[] = [];
    const positions = new Map<Request, number>();
    for (const dtype of DTYPES) {
      const group = requests.filter(({ value }) => value.spec.dtype === dtype);
      if (group.length === 0) continue;
      const end = values.length + Math.max(MIN_BATCH, 2 ** Math.ceil(Math.log2(group.length)));
      for (const request of group) positions.set(request, values.push(request.value) - 1);
      while (values.length < end) values.push(group[0].value);
    }
    const [buffer] = this.#launcher.runKernel(DeviceKernel.packScalars, values);
    const words = this.#device.read(buffer, specOf([values.length], 'int32'));
    this.#device.free(buffer);
    for (const [{ value, resolve }, position] of positions) {
      resolve(words.then((all) => unpack(all as Int32Array, position, value.spec.dtype)));
    }
  }
}

function unpack(words: Int32Array, position: number, dtype: tf.DataType): tf.TypedArray {
  const word = words.slice(position, position + 1);
  if (dtype === 'float32') return new Float32Array(word.buffer);
  return dtype === 'bool' ? Uint8Array.from(word) : word;
}
