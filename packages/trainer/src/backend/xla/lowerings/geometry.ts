import type { Geometry } from '../../../corrections/geometry.js';
import type { Padding } from '../hlo/types.js';

/**
 * The padding to put on the output's gradient, dilated by the strides, to compute the input's
 * gradient.
 */
export function transposedPadding({ input, output, strides, spans, padding }: Geometry): Padding {
  return padding.map(([low], axis) => {
    const spread = (output[axis] - 1) * strides[axis] + 1;
    return [spans[axis] - 1 - low, input[axis] - spread + low];
  });
}
