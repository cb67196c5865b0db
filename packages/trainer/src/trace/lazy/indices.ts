// A device cannot throw, so indices are checked as the op is called, if they came from the host.
import { SidelogError } from '@pkg/shared/errors';
import type * as tf from '@tensorflow/tfjs';
import type { Value } from '../value.js';

/** The kernels whose output has the indices of their input. */
const KEEP_INDICES = ['Cast', 'Reshape', 'ExpandDims'];

/** The value that these indices are a cast or a reshaping of. */
export function sourceOf(indices: Value): Value {
  const { node } = indices;
  const passesOn =
    node?.op.kind === 'kernel' &&
    KEEP_INDICES.includes(node.op.call.kernel) &&
    indices.spec.dtype !== 'bool';
  return passesOn ? sourceOf(node.inputs[0]) : indices;
}

export function rangeOf(values: tf.TypedArray): [min: number, max: number] {
  let [min, max] = [0, 0];
  for (const value of values) {
    if (value < min) min = value;
    else if (value > max) max = value;
  }
  return [Math.trunc(min), Math.trunc(max)];
}

export function checkIndices({ host, range }: Value, limit: number): void {
  const [min, max] = (host ? rangeOf(host as tf.TypedArray) : range) ?? [0, 0];
  if (min >= 0 && max < limit) return;
  throw new SidelogError(
    'ERR_INVALID_ARGUMENT',
    `gather or an embedding got the index ${min < 0 ? min : max}, which is not in [0, ${limit - 1}]`,
  );
}
