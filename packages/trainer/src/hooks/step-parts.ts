// How a hook gets at the arrays of a step.
import * as tf from '@tensorflow/tfjs';
import type { StepContext } from '../runner/context.js';
import { isPlainObject, toHost } from '../step/tensors.js';

/** The values of these names among what the step returned, or else in the batch. */
export function partsByName<Parts>(
  { batch, outputs }: StepContext<unknown, unknown>,
  names: readonly string[],
): Parts {
  const all: Record<string, unknown> = { ...(batch as object), ...(outputs as object) };
  return Object.fromEntries(names.map((name) => [name, all[name]])) as Parts;
}

/** The value with each tensor in it, or in the objects within it, read to the host. */
export async function readTensors(value: unknown): Promise<unknown> {
  if (value instanceof tf.Tensor) return toHost(value);
  if (!isPlainObject(value)) return value;
  if ('data' in value) return toHost(value as never);
  const entries = Object.entries(value).map(async ([key, part]) => [key, await readTensors(part)]);
  return Object.fromEntries(await Promise.all(entries));
}
