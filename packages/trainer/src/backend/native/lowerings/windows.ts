// Convolutions, pools and resizing. Only channels last with 'same' or 'valid' padding is lowered.
// The kernels in `corrections/kernels/` rewrite other calls into that form.
import type * as tf from '@tensorflow/tfjs';
import { CONV_3D, FAMILIES, type Family } from '../../../corrections/convolution-families.js';
import {
  convolutionInfo,
  geometryOf,
  type PoolAttrs,
  poolGeometry,
  type WindowAttrs,
} from '../../../corrections/geometry.js';
import type { Attrs, Output } from '../graph/builder.js';
import { Operand } from '../graph/operand.js';
import { ONE_DNN } from '../one-dnn.js';
import { assertSupported, float, forEachOp, type Lower, type Lowerings } from './lowering.js';
import { finishFused } from './products.js';

const FLOAT = { type: 'float32' } as const;

/** Adds a 1 for the batch axis and for the channels, as TensorFlow's attributes require. */
const forAllAxes = (spatial: number[]): number[] => [1, ...spatial, 1];

function paddingOf({ pad, dataFormat }: WindowAttrs): string {
  assertSupported((pad === 'same' || pad === 'valid') && !dataFormat?.startsWith('NC'));
  return (pad as string).toUpperCase();
}

/** Adds an op that takes the shape of its result as one of its inputs, and returns floats. */
function withShape(op: string, inputs: (Operand | number[])[], attrs: Attrs): Operand {
  const { builder } = inputs.find((input) => input instanceof Operand) as Operand;
  const shape = inputs.find(Array.isArray) as number[];
  const outputs = inputs.map((input) =>
    Array.isArray(input) ? builder.integers(input) : float(input).output,
  );
  const type = { shape, dtype: FLOAT.type };
  return new Operand(builder, builder.op(op, outputs, type, { ...attrs, T: FLOAT }));
}

function convolutions(family: Family): Lowerings {
  function describe(inputShape: number[], filterShape: number[], given: WindowAttrs) {
    const info = convolutionInfo(inputShape, filterShape, given, family.isDepthwise);
    const { strides, dilations } = geometryOf(info);
    const sizes = [...info.outShape, ...filterShape];
    assertSupported(sizes.every((size) => size > 0) && info.inChannels === filterShape.at(-2));
    return {
      shape: info.outShape,
      isDilated: dilations.some((dilation) => dilation > 1),
      attrs: {
        strides: forAllAxes(strides),
        dilations: forAllAxes(dilations),
        padding: paddingOf(given),
      },
    };
  }

  /**
   * The attributes for a gradient op. Dilation is not lowered, since TensorFlow has no gradients
   * for it on the CPU.
   */
  function ofGradient(dy: Operand, ...call: Parameters<typeof describe>): Attrs {
    const { shape, isDilated, attrs } = describe(...call);
    assertSupported(!isDilated && String(shape) === String(dy.shape));
    return attrs;
  }

  const forward: Lower = ({ x, filter }, given: WindowAttrs) => {
    const { shape, isDilated, attrs } = describe(x.shape, filter.shape, given);
    assertSupported(!(isDilated && family === CONV_3D));
    return float(x).apply(family.forward, [float(filter).output], shape, attrs);
  };
  const fused: Lower = (inputs, attrs, builder) =>
    finishFused(forward(inputs, attrs, builder) as Operand, inputs, attrs);

  return {
    [family.forward]: forward,
    ...(family.fused && { [family.fused]: fused }),
    [family.input]({ dy, filter }, given: WindowAttrs & { inputShape: number[] }) {
      const attrs = ofGradient(dy, given.inputShape, filter.shape, given);
      return withShape(family.input, [given.inputShape, filter, dy], attrs);
    },
    [family.filter]({ x, dy }, given: WindowAttrs & { filterShape: number[] }) {
      const attrs = ofGradient(dy, x.shape, given.filterShape, given);
      return withShape(family.filter, [x, given.filterShape, dy], attrs);
    },
  };
}

function describePool(x: Operand, given: PoolAttrs): { shape: number[]; attrs: Attrs } {
  const { output, window, strides } = poolGeometry(float(x).shape, given);
  const shape = [x.shape[0], ...output, x.shape[x.rank - 1]];
  assertSupported(shape.every((size) => size > 0));
  const padding = paddingOf(given);
  return { shape, attrs: { ksize: forAllAxes(window), strides: forAllAxes(strides), padding } };
}

const pool =
  (op: string): Lower =>
  ({ x }, given) => {
    const { shape, attrs } = describePool(x, given);
    return x.apply(op, [], shape, attrs);
  };

/**
 * The outputs are the maxima and oneDNN's workspace, which records their positions for the
 * gradient. Only oneDNN reads the workspace, so the shape that is declared for it is a dummy.
 */
function oneDnnMaxPool(x: Operand, given: PoolAttrs): { outputs: Output[]; attrs: Attrs } {
  const { shape, attrs: plain } = describePool(x, given);
  const attrs = { ...plain, ...ONE_DNN, workspace_enabled: true };
  const types = [
    { shape, dtype: x.dtype },
    { shape: [], dtype: 'uint8' as const },
  ];
  const op = x.rank === 5 ? '_MklNativeMaxPool3D' : '_MklNativeMaxPool';
  return { outputs: x.builder.multiOp(op, [x.output], types, attrs), attrs };
}

function samplingOf({ alignCorners, halfPixelCenters }: tf.ResizeBilinearAttrs): Attrs {
  assertSupported(!(alignCorners && halfPixelCenters));
  return { align_corners: Boolean(alignCorners), half_pixel_centers: Boolean(halfPixelCenters) };
}

export const WINDOWS: Lowerings = {
  ...Object.assign({}, ...FAMILIES.map(convolutions)),

  ...forEachOp('AvgPool AvgPool3D', pool),
  ...forEachOp(
    'AvgPoolGrad AvgPool3DGrad',
    (op) =>
      ({ dy, input }, given) =>
        withShape(op, [input.shape, dy], describePool(input, given).attrs),
  ),
  MaxPool(inputs, given, builder) {
    if (!builder.hasOneDnn) return pool('MaxPool')(inputs, given, builder);
    return new Operand(builder, oneDnnMaxPool(inputs.x, given).outputs[0]);
  },
  MaxPool3D({ x }, given, builder) {
    // A session would replace the plain op with oneDNN's, which breaks a tie between 0 and -0
    // differently.
    assertSupported(builder.hasOneDnn);
    return new Operand(builder, oneDnnMaxPool(x, given).outputs[0]);
  },
  MaxPoolGrad({ dy, input, output }, given, builder) {
    if (builder.hasOneDnn) {
      const { outputs, attrs } = oneDnnMaxPool(input, given);
      const others = [outputs[0], dy.output, outputs[1]];
      return input.apply('_MklNativeMaxPoolGrad', others, input.shape, attrs);
    }
    // If `MaxPoolGrad` takes its input straight from its pool, a session replaces it with oneDNN's,
    // which adds up overlapping windows in another order. An `Identity` between them prevents that.
    const apart = output.apply('Identity', [], output.shape).output;
    const { attrs } = describePool(input, given);
    return input.apply('MaxPoolGrad', [apart, dy.output], input.shape, attrs);
  },

  ...forEachOp('ResizeBilinear ResizeNearestNeighbor', (op) => ({ images }, given, builder) => {
    const { size } = given as tf.ResizeBilinearAttrs;
    const shape = images.shape.toSpliced(1, 2, ...size);
    assertSupported(images.size > 0 && size.every((length) => length > 0));
    return float(images).apply(op, [builder.integers(size)], shape, samplingOf(given));
  }),
  ResizeBilinearGrad: ({ dy, images }, given) =>
    float(dy).apply('ResizeBilinearGrad', [float(images).output], images.shape, samplingOf(given)),
  ResizeNearestNeighborGrad({ dy, images }, given, builder) {
    const size = builder.integers(images.shape.slice(1, 3));
    return float(dy).apply('ResizeNearestNeighborGrad', [size], images.shape, samplingOf(given));
  },
};
