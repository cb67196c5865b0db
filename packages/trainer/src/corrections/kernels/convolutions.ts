// Each backend supports only some layouts, paddings and dilations, and fewer still for gradients.
// Any other call is rewritten into the form that all support: channels last, with the input padded
// beforehand. Where that is not enough, it is computed tap by tap (see `../taps.ts`).
import * as tf from '@tensorflow/tfjs';
import type { Family } from '../convolution-families.js';
import { convolutionInfo, type Geometry, geometryOf, type WindowAttrs } from '../geometry.js';
import { runKernel, sizeOf } from '../shapes.js';
import { crop, pad, paddedShape, scatterTaps, sumOverTaps, tapAt, tapOffsets } from '../taps.js';
import { finishFused, hasAtMostChannelBias } from './fused.js';
import type { Kernel, Kernels } from './kernel.js';

type Role = 'forward' | 'input' | 'filter';
type Attrs = WindowAttrs & Record<'inputShape' | 'filterShape', number[]>;

/** A convolution's tensors, with channels last and `x` padded. Each role uses two of the three. */
interface Operands extends Record<'x' | 'filter' | 'dy', tf.Tensor> {
  inputShape: number[];
  filterShape: number[];
}

/**
 * For each role, the product at one tap. The tap's pixels are the rows of a matrix, and its weights
 * are an `[input channels, outputs]` matrix.
 */
type Products = Record<Role, (a: tf.Tensor, b: tf.Tensor) => tf.Tensor>;

const DENSE: Products = {
  forward: (x, weights) => tf.matMul(x, weights),
  input: (dy, weights) => tf.matMul(dy, weights, false, true),
  filter: (x, dy) => tf.matMul(x, dy, true),
};

const byChannel = (rows: tf.Tensor, channels: number): tf.Tensor =>
  tf.reshape(rows, [rows.shape[0], channels, -1]);

const PER_CHANNEL: Products = {
  forward: (x, weights) => tf.mul(tf.expandDims(x, 2), weights),
  input: (dy, weights) => tf.sum(tf.mul(byChannel(dy, weights.shape[0]), weights), 2),
  filter: (x, dy) => tf.sum(tf.mul(tf.expandDims(x, 2), byChannel(dy, x.shape[1] as number)), 0),
};

/** @param hasGradients Whether the backend's own gradient kernels are right for plain calls. */
export function convolutionKernels(family: Family, hasGradients = true): Kernels {
  return {
    [family.forward]: kernelFor(family, 'forward', true),
    [family.input]: kernelFor(family, 'input', hasGradients),
    [family.filter]: kernelFor(family, 'filter', hasGradients),
    ...(family.fused && { [family.fused]: fusedKernel(family) }),
  };
}

/**
 * Whether the backend's own kernel can take this layout and padding. WASM misplaces 'same' padding
 * when the stride is larger than the filter.
 */
function isPlain({ pad, dataFormat, strides }: WindowAttrs, filterShape: number[]): boolean {
  const skips = Math.max(...[strides].flat()) > Math.min(...filterShape.slice(0, -2));
  return (
    dataFormat !== 'NCHW' &&
    (pad === 'valid' || (pad === 'same' && !(skips && tf.getBackend() === 'wasm')))
  );
}

function kernelFor(family: Family, role: Role, hasKernel: boolean): Kernel {
  return ({ inputs, attrs: given }) => {
    const attrs = given as Attrs;
    const isDilated = [attrs.dilations ?? 1].flat().some((dilation) => dilation > 1);
    const inputShape = inputs.x?.shape ?? attrs.inputShape;
    const byTaps = !hasKernel || (isDilated && (role !== 'forward' || inputShape.length === 5));
    const filterShape = inputs.filter?.shape ?? attrs.filterShape;
    if (!byTaps && isPlain(attrs, filterShape)) return undefined;

    const geometry = geometryOf(
      convolutionInfo(inputShape, filterShape, attrs, family.isDepthwise),
    );
    const reorder = (x: tf.Tensor, order: number[]): tf.Tensor =>
      geometry.isChannelsFirst ? tf.transpose(x, order) : x;
    return tf.tidy(() => {
      const tensors = {
        x: inputs.x && pad(reorder(inputs.x, [0, 2, 3, 1]), geometry),
        dy: inputs.dy && reorder(inputs.dy, [0, 2, 3, 1]),
        filter: inputs.filter,
      };
      const unpadded = [inputShape[0], ...geometry.input, filterShape[filterShape.length - 2]];
      const shapes = { inputShape: paddedShape(unpadded, geometry), filterShape };
      const plain = { pad: 'valid', dataFormat: 'NHWC', dimRoundingMode: undefined };
      const result = byTaps
        ? tapByTap(
            role,
            family.isDepthwise ? PER_CHANNEL : DENSE,
            { ...tensors, ...shapes },
            geometry,
          )
        : runKernel(family[role], tensors, { ...attrs, ...shapes, ...plain });
      if (role === 'filter') return result;
      return reorder(role === 'input' ? crop(result, geometry) : result, [0, 3, 1, 2]);
    });
  };
}

function tapByTap(
  role: Role,
  products: Products,
  operands: Operands,
  geometry: Geometry,
): tf.Tensor {
  const { x, filter, dy, inputShape, filterShape } = operands;
  const asRows = (image: tf.Tensor): tf.Tensor =>
    tf.reshape(image, [-1, image.shape[image.rank - 1]]);
  const asImage = (rows: tf.Tensor): tf.Tensor =>
    tf.reshape(rows, [inputShape[0], ...geometry.output, -1]);
  const rowsAt = (offset: number[]): tf.Tensor => asRows(tapAt(x, offset, geometry));
  if (role === 'filter') {
    const byTap = tapOffsets(geometry).map((offset) =>
      tf.tidy(() => products.filter(rowsAt(offset), asRows(dy))),
    );
    return tf.reshape(tf.concat(byTap), filterShape);
  }
  const weights = tf.unstack(tf.reshape(filter, [-1, ...filterShape.slice(-2)]));
  return role === 'forward'
    ? asImage(
        sumOverTaps(geometry, (offset, index) => products.forward(rowsAt(offset), weights[index])),
      )
    : scatterTaps(inputShape, geometry, (index) =>
        asImage(products.input(asRows(dy), weights[index])),
      );
}

function fusedKernel(family: Family): Kernel {
  return ({ inputs, attrs }) => {
    const { x, filter } = inputs;
    const channels = sizeOf(filter.shape.slice(family.isDepthwise ? -2 : -1));
    if (isPlain(attrs, filter.shape) && hasAtMostChannelBias(inputs, channels)) return undefined;
    return tf.tidy(() =>
      finishFused(runKernel(family.forward, { x, filter }, attrs), inputs, attrs),
    );
  };
}
