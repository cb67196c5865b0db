// The stock gradients refuse dilation. Most of the kernels that they call have no gradient either,
// so second derivatives fail.
import type * as tf from '@tensorflow/tfjs';
import { FAMILIES, type Family } from '../convolution-families.js';
import type { WindowAttrs } from '../geometry.js';
import { runKernel, sumTo } from '../shapes.js';
import { type Gradients, saving } from './gradient.js';

type Tensor = tf.Tensor;

/** A family's three kernels, bound to the strides, padding and dilations of one call. */
function kernelsOf(family: Family, attrs: WindowAttrs) {
  const { strides, pad, dimRoundingMode, dataFormat } = attrs;
  const geometry = { strides, pad, dimRoundingMode, dataFormat, dilations: attrs.dilations ?? 1 };
  return {
    forward: (x: Tensor, filter: Tensor): Tensor =>
      runKernel(family.forward, { x, filter }, geometry),
    byInput: (dy: Tensor, filter: Tensor, inputShape: number[]): Tensor =>
      runKernel(family.input, { dy, filter }, { ...geometry, inputShape }),
    byFilter: (x: Tensor, dy: Tensor, filterShape: number[]): Tensor =>
      runKernel(family.filter, { x, dy }, { ...geometry, filterShape }),
  };
}

function gradientsOf(family: Family): Gradients {
  const ofForward = saving(
    ['x', 'filter', 'bias'],
    (dy, { x, filter, bias }, attrs: WindowAttrs) => {
      const { byInput, byFilter } = kernelsOf(family, attrs);
      return {
        x: () => byInput(dy, filter, x.shape),
        filter: () => byFilter(x, dy, filter.shape),
        bias: () =>
          attrs.dataFormat === 'NCHW' && bias.rank === 1
            ? sumTo(dy, [bias.size, 1, 1]).reshape(bias.shape)
            : sumTo(dy, bias.shape),
      };
    },
  );
  return {
    [family.forward]: ofForward,
    // While a gradient is being taken, TensorFlow.js fuses only the bias, never the activation.
    ...(family.fused && { [family.fused]: ofForward }),
    [family.input]: saving(['dy', 'filter'], (ddx, { dy, filter }, attrs: WindowAttrs) => {
      const { forward, byFilter } = kernelsOf(family, attrs);
      return { dy: () => forward(ddx, filter), filter: () => byFilter(ddx, dy, filter.shape) };
    }),
    [family.filter]: saving(['x', 'dy'], (ddFilter, { x, dy }, attrs: WindowAttrs) => {
      const { forward, byInput } = kernelsOf(family, attrs);
      return { x: () => byInput(dy, ddFilter, x.shape), dy: () => forward(x, ddFilter) };
    }),
  };
}

export const CONVOLUTIONS: Gradients = Object.assign({}, ...FAMILIES.map(gradientsOf));
