import type * as tf from '@tensorflow/tfjs';
import type { Device, KernelTraits } from '../../backend/device.js';
import { nextOpId, type Op, type Spec } from '../../backend/graph.js';

/** The table is cleared at this size, since calls that never repeat would grow it for ever. */
const MAX_OPS = 50_000;

/** A kernel call that has been seen before. It has no traits if only the host can run it. */
export type KnownCall = { readonly id: number } & (
  | { readonly op: Op; readonly traits: KernelTraits }
  | { readonly op?: undefined; readonly traits?: undefined }
);

/** Gives equal kernel calls the same op, so that each is checked and described only once. */
export class OpTable {
  readonly #device: Device;
  readonly #calls = new Map<string, KnownCall>();

  constructor(device: Device) {
    this.#device = device;
  }

  find(kernel: string, inputNames: string[], inputs: Spec[], attrs: tf.NamedAttrMap): KnownCall {
    let key = kernel;
    for (let index = 0; index < inputs.length; index++)
      key += ` ${inputNames[index]}:${inputs[index].key}`;
    for (const name in attrs) {
      const value = attrs[name];
      key += Array.isArray(value) ? `${name}[${value}]` : `${name}=${value};`;
    }
    let known = this.#calls.get(key);
    if (known === undefined) {
      // The caller may go on to change the arrays in the attributes.
      const call = { kernel, inputNames, inputs, attrs: structuredClone(attrs) };
      const traits = inputs.every(fitsDevice) ? this.#device.describe(call) : undefined;
      const id = nextOpId();
      known = traits
        ? {
            id,
            traits,
            op: { kind: 'kernel', id, call, outputs: traits.outputs, bounds: traits.bounds },
          }
        : { id };
      if (this.#calls.size === MAX_OPS) this.#calls.clear();
      this.#calls.set(key, known);
    }
    return known;
  }
}

/** Strings and complex numbers stay on the host. */
export function fitsDevice({ dtype }: { dtype: tf.DataType }): boolean {
  return dtype !== 'string' && dtype !== 'complex64';
}
