// The WASM backend was made for inference. Some kernels that training needs are missing or wrong.
import * as tf from '@tensorflow/tfjs';
import { CONV_2D, CONV_3D, DEPTHWISE } from '../convolution-families.js';
import { isLeadingBroadcast, runKernel, sizeOf } from '../shapes.js';
import { conv2dBackpropFilter, conv2dBackpropInput } from './conv2d-gradients.js';
import { convolutionKernels } from './convolutions.js';
import { finishFused, hasAtMostChannelBias } from './fused.js';
import { hostKernel } from './host-kernel.js';
import type { Call, Kernel, Kernels } from './kernel.js';
import { bySingleMatrices } from './mat-mul.js';
import { multinomial } from './multinomial.js';
import { POOL_GRADIENT_LOOPS } from './pool-loops.js';
import { maxPoolByTaps } from './pools.js';
import { segmentSum } from './segment-sum.js';
import { SHARED } from './shared.js';

/** Runs the plain JavaScript kernel for the calls that WASM's own gets wrong. */
function onHostIf(name: string, isWrong: (call: Call) => boolean): Kernel {
  const onHost = hostKernel(name) as (call: Call) => tf.TensorInfo;
  return (call, stock) => {
    const run = isWrong(call) ? onHost : stock;
    return SHARED[name]?.(call, run) ?? run(call);
  };
}

/** Applies `onHostIf` to each named kernel, for calls with an input of one of these types. */
function onHostFor(types: tf.DataType[], names: string): Kernels {
  const isWrong = ({ inputs }: Call): boolean =>
    Object.values(inputs).some(({ dtype }) => types.includes(dtype));
  return Object.fromEntries(names.split(' ').map((name) => [name, onHostIf(name, isWrong)]));
}

/** WASM's own refuses other types, and leaves the product of empty matrices uninitialised. */
function isWasmProduct({ inputs: { a, b } }: Call): boolean {
  return [a, b].every(({ dtype, size }) => dtype === 'float32' && size > 0);
}

const matMul = onHostIf('BatchMatMul', (call) => !isWasmProduct(call));

export const WASM: Kernels = {
  // These are missing.
  [CONV_2D.filter]: (call, stock) =>
    SHARED[CONV_2D.filter](call, stock) ?? conv2dBackpropFilter(call),
  ...convolutionKernels(DEPTHWISE, false),
  UnsortedSegmentSum: segmentSum,

  // These gradients are wrong.
  ...POOL_GRADIENT_LOOPS,
  ...convolutionKernels(CONV_3D, false),

  // These give 0 for a window of negative values.
  MaxPool3D: maxPoolByTaps,
  MaxPoolWithArgmax: hostKernel('MaxPoolWithArgmax') as Kernel,

  // With `batchDims`, the stock one reads out of bounds.
  GatherV2: onHostIf('GatherV2', ({ attrs }) => Boolean((attrs as tf.GatherV2Attrs).batchDims)),

  // The stock ones read the bits of one type as if they were another.
  OneHot: onHostIf('OneHot', ({ attrs }) => (attrs as tf.OneHotAttrs).dtype !== 'int32'),
  ...onHostFor(['int32', 'bool'], 'StridedSlice ClipByValue Log1p Reciprocal IsNan IsFinite IsInf'),
  ...onHostFor(['bool'], 'Reverse Abs Neg Square Sign Round Relu Relu6 Selu LeakyRelu Softplus'),
  ...onHostFor(['bool'], 'Exp Expm1 Step AddN'),
  Select: onHostIf('Select', ({ inputs }) => inputs.t.dtype === 'bool'),

  // The stock one refuses booleans.
  ...onHostFor(['bool'], 'Multiply'),

  // The stock one copies the whole input for each piece, so its time is quadratic in their number.
  Unpack({ inputs: { value }, attrs }) {
    if ((attrs as tf.UnpackAttrs).axis !== 0 || value.dtype === 'string') return undefined;
    const [count, ...shape] = value.shape;
    const [elements, size] = [value.dataSync(), sizeOf(shape)];
    return Array.from({ length: count }, (_, index) =>
      tf.tensor(elements.subarray(index * size, (index + 1) * size), shape, value.dtype),
    ) as never;
  },

  // The stock ones are plain loops, many times slower than building them from other ops.
  [CONV_2D.input]: (call, stock) => SHARED[CONV_2D.input](call, stock) ?? conv2dBackpropInput(call),
  BatchMatMul: (call, stock) =>
    (isWasmProduct(call) ? bySingleMatrices(call) : undefined) ?? matMul(call, stock),

  // The stock cast to bool keeps the lowest byte of the integer part, so 0.5 and 256 become false.
  Cast: ({ inputs: { x }, attrs }) =>
    (attrs as tf.CastAttrs).dtype === 'bool' && x.dtype !== 'bool' ? tf.notEqual(x, 0) : undefined,

  // The stock one can broadcast the slopes only along leading axes.
  Prelu: ({ inputs: { x, alpha } }) =>
    isLeadingBroadcast(alpha.shape, x.shape)
      ? undefined
      : tf.tidy(() => tf.prelu(x, tf.broadcastTo(alpha, x.shape))),

  // The stock one skips the bias and the activation, unless both inputs are single, untransposed
  // matrices.
  _FusedMatMul(call) {
    const { inputs, attrs } = call;
    const { a, b } = inputs;
    const { transposeA, transposeB } = attrs as tf.BatchMatMulAttrs;
    const isPlain = a.shape[0] === 1 && b.shape[0] === 1 && !transposeA && !transposeB;
    if (isPlain && isWasmProduct(call) && hasAtMostChannelBias(inputs, b.shape[2] as number))
      return undefined;
    return tf.tidy(() => finishFused(runKernel('BatchMatMul', { a, b }, attrs), inputs, attrs));
  },

  Multinomial: multinomial,
};
