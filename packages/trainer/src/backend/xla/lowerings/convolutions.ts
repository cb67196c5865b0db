// Convolutions and their gradients, in the forms that XLA turns into calls of cuDNN.
import {
  convolutionInfo,
  type Geometry,
  geometryOf,
  type WindowAttrs,
} from '../../../corrections/geometry.js';
import { type Operand, promote } from '../hlo/operand.js';
import { arrayText, type Padding, paddingText, range } from '../hlo/types.js';
import { toFloat } from './elementwise.js';
import { transposedPadding } from './geometry.js';
import { type Inputs, type Lowerings, withPrecision } from './lowering.js';
import { type FusedAttrs, finishFused, precisionAttributes } from './products.js';

interface Attrs extends FusedAttrs, WindowAttrs {
  inputShape: number[];
  filterShape: number[];
}

/** One convolution, as its forward pass and both of its gradients see it. */
interface Convolution extends Geometry {
  readonly inputShape: number[];
  readonly filterShape: number[];
  readonly outputShape: number[];
  /** For a depthwise convolution, the number of input channels. Otherwise 1. */
  readonly groups: number;
}

function describe(
  inputShape: number[],
  filterShape: number[],
  attrs: Attrs,
  isDepthwise = false,
): Convolution {
  const info = convolutionInfo(inputShape, filterShape, attrs, isDepthwise);
  if (info.inChannels !== filterShape.at(-2) || info.outShape.some((size) => size < 0)) {
    throw new Error(`The filter [${filterShape}] does not fit the input [${inputShape}]`);
  }
  const groups = isDepthwise ? info.inChannels : 1;
  return { ...geometryOf(info), inputShape, filterShape, outputShape: info.outShape, groups };
}

/** The labels of an image's axes, with `batch` and `channels` for those two. */
function imageAxes(
  { isChannelsFirst, input }: Convolution,
  batch: string,
  channels: string,
): string {
  const spatial = range(0, input.length);
  return `[${isChannelsFirst ? [batch, channels, ...spatial] : [batch, ...spatial, channels]}]`;
}

function filterAxes({ input }: Convolution, inputs: string, outputs: string): string {
  return `[${[...range(0, input.length), inputs, outputs]}]`;
}

interface Settings {
  axes: string;
  strides: number[];
  padding: Padding;
  /** The dilations of the two operands. */
  dilations: [number[], number[]];
  featureGroups?: number;
  batchGroups?: number;
}

function convolve(operands: Operand[], shape: number[], settings: Settings): Operand {
  const inputs = promote(operands.map(toFloat));
  const attributes = [
    `dimension_numbers = #stablehlo.conv<${settings.axes}>`,
    `window_strides = ${arrayText(settings.strides)}`,
    `padding = ${paddingText(settings.padding)}`,
    `lhs_dilation = ${arrayText(settings.dilations[0])}`,
    `rhs_dilation = ${arrayText(settings.dilations[1])}`,
    `feature_group_count = ${settings.featureGroups ?? 1} : i64`,
    `batch_group_count = ${settings.batchGroups ?? 1} : i64`,
    ...precisionAttributes(inputs[0]),
  ].join(', ');
  return inputs[0].builder.op(
    'convolution',
    inputs,
    { shape, type: inputs[0].type },
    { attributes },
  );
}

/** A depthwise filter has one input channel for each group, and all the outputs side by side. */
function groupedShape({ filterShape, groups }: Convolution): number[] {
  const [inputs, outputs] = filterShape.slice(-2);
  return [...filterShape.slice(0, -2), inputs / groups, outputs * groups];
}

/**
 * A gradient's kernel is not told how the output's size was rounded, so the size is taken from
 * `dy`.
 */
function withOutput(conv: Convolution, dy: Operand): Convolution {
  const first = conv.isChannelsFirst ? 2 : 1;
  const output = dy.shape.slice(first, first + conv.output.length);
  const fits = dy.shape.every((size, axis) => {
    const isSpatial = axis >= first && axis < first + output.length;
    return size === conv.outputShape[axis] || (isSpatial && size === conv.outputShape[axis] + 1);
  });
  if (!fits)
    throw new Error(`Expected a convolution's output of [${conv.outputShape}], got [${dy.shape}]`);
  return { ...conv, output };
}

function forward(inputs: Inputs, attrs: Attrs, isDepthwise = false): Operand {
  const { x, filter } = inputs;
  const conv = describe(x.shape, filter.shape, attrs, isDepthwise);
  const image = imageAxes(conv, 'b', 'f');
  const y = convolve([x, filter.reshape(groupedShape(conv))], conv.outputShape, {
    axes: `${image}x${filterAxes(conv, 'i', 'o')}->${image}`,
    strides: conv.strides,
    padding: conv.padding,
    dilations: [conv.strides.map(() => 1), conv.dilations],
    featureGroups: conv.groups,
  });
  const alongChannels = (each: Operand | undefined): Operand =>
    (conv.isChannelsFirst && each?.rank === 1 ? each.reshape([each.size, 1, 1]) : each) as Operand;
  const { bias, preluActivationWeights } = inputs;
  const extras = {
    bias: alongChannels(bias),
    preluActivationWeights: alongChannels(preluActivationWeights),
  };
  return finishFused(y, extras, attrs);
}

function inputGradient({ dy, filter }: Inputs, attrs: Attrs, isDepthwise = false): Operand {
  const conv = withOutput(describe(attrs.inputShape, filter.shape, attrs, isDepthwise), dy);
  const image = imageAxes(conv, 'b', 'f');
  return convolve([dy, filter.reverse(range(0, conv.input.length))], conv.inputShape, {
    axes: `${image}x${filterAxes(conv, 'o', 'i')}->${image}`,
    strides: conv.strides.map(() => 1),
    padding: transposedPadding(conv),
    dilations: [conv.strides, conv.dilations],
    featureGroups: conv.groups,
  });
}

/** Convolves the input with `dy`, with the batch axis and the channels swapped. */
function filterGradient({ x, dy }: Inputs, attrs: Attrs, isDepthwise = false): Operand {
  const conv = withOutput(describe(x.shape, attrs.filterShape, attrs, isDepthwise), dy);
  const { input, output, strides, spans } = conv;
  return convolve([x, dy], groupedShape(conv), {
    axes: `${imageAxes(conv, 'f', 'b')}x${imageAxes(conv, 'i', 'o')}->${filterAxes(conv, 'b', 'f')}`,
    strides: conv.dilations,
    padding: conv.padding.map(([low], axis) => [
      low,
      (output[axis] - 1) * strides[axis] + spans[axis] - input[axis] - low,
    ]),
    dilations: [strides.map(() => 1), strides],
    batchGroups: conv.groups,
  }).reshape(conv.filterShape);
}

export const CONVOLUTIONS: Lowerings = withPrecision('half', {
  Conv2D: (inputs, attrs) => forward(inputs, attrs),
  FusedConv2D: (inputs, attrs) => forward(inputs, attrs),
  Conv2DBackpropInput: (inputs, attrs) => inputGradient(inputs, attrs),
  Conv2DBackpropFilter: (inputs, attrs) => filterGradient(inputs, attrs),
  Conv3D: (inputs, attrs) => forward(inputs, attrs),
  Conv3DBackpropInputV2: (inputs, attrs) => inputGradient(inputs, attrs),
  Conv3DBackpropFilterV2: (inputs, attrs) => filterGradient(inputs, attrs),
  DepthwiseConv2dNative: (inputs, attrs) => forward(inputs, attrs, true),
  FusedDepthwiseConv2D: (inputs, attrs) => forward(inputs, attrs, true),
  DepthwiseConv2dNativeBackpropInput: (inputs, attrs) => inputGradient(inputs, attrs, true),
  DepthwiseConv2dNativeBackpropFilter: (inputs, attrs) => filterGradient(inputs, attrs, true),
});
