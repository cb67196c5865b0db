// A device cannot throw, so indices are checked as the op is called, if they came from the host.
import { SidelogError } from '@pkg/shared/errors';
import type * as tf from '@tensorflow/tfjs';
import type { IndexBound } from '../../backend/graph.js';
import type { Value } from '../value.js';

/** The kernels that pass their input's indices through unchanged. */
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

export function rangeOf(values: ArrayLike<number>): [min: number, max: number] {
  let [min, max] = [0, 0];
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    // `Math.min` and `Math.max` propagate NaN, which then fails the range check.
    min = Math.min(min, value);
    max = Math.max(max, value);
  }
  return [Math.trunc(min), Math.trunc(max)];
}

export function checkIndices({ host, range, fill = 0 }: Value, bound: IndexBound): void {
  const { limit, dropsNegatives } = bound;
  const [least, max] = (host ? rangeOf(host as tf.TypedArray) : range) ?? rangeOf([fill]);
  const min = dropsNegatives ? 0 : least;
  if (min >= 0 && max < limit) return;
  const user = dropsNegatives ? 'unsortedSegmentSum' : 'gather or an embedding';
  throw new SidelogError(
    'ERR_INVALID_ARGUMENT',
    `${user} got the index ${min < 0 ? min : max}, which is not in [0, ${limit - 1}]`,
  );
}
