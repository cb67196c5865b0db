// Where the windows of a convolution or a pool lie, whichever way its options were given.
import * as tf from '@tensorflow/tfjs';

const { computeConv2DInfo, computeConv3DInfo, convertConv2DDataFormat } = tf.backend_util;

/** How a filter or a pool's window lies on its input. Each list has one entry per spatial axis. */
export interface Geometry {
  readonly isChannelsFirst: boolean;
  readonly input: number[];
  readonly output: number[];
  readonly window: number[];
  readonly strides: number[];
  readonly dilations: number[];
  /** The window's effective size: the length of input that it covers, counting its dilation. */
  readonly spans: number[];
  readonly padding: [before: number, after: number][];
}

/** The attributes of the convolution and pool kernels. Not every kernel has all of them. */
export interface WindowAttrs extends Partial<Omit<tf.Conv2DAttrs, 'strides' | 'pad'>> {
  strides: never;
  pad: never;
}

export type PoolAttrs = WindowAttrs & { filterSize: never };

type Info = tf.backend_util.Conv2DInfo | tf.backend_util.Conv3DInfo;

const AXES = [
  ['Depth', 'front', 'back'],
  ['Height', 'top', 'bottom'],
  ['Width', 'left', 'right'],
];

export function convolutionInfo(
  inputShape: number[],
  filterShape: number[],
  attrs: WindowAttrs,
  isDepthwise: boolean,
): Info {
  const { strides, pad, dimRoundingMode, dataFormat = 'NHWC' } = attrs;
  const dilations = (attrs.dilations ?? 1) as never;
  const shapes = [inputShape, filterShape] as [never, never];
  if (inputShape.length === 5) return computeConv3DInfo(...shapes, strides, dilations, pad);
  const format = convertConv2DDataFormat(dataFormat);
  return computeConv2DInfo(
    ...shapes,
    strides,
    dilations,
    explicit(pad, dataFormat),
    dimRoundingMode,
    isDepthwise,
    format,
  );
}

export function poolGeometry(shape: number[], attrs: PoolAttrs): Geometry {
  const { filterSize, strides, pad, dimRoundingMode } = attrs;
  const { computePool2DInfo, computePool3DInfo } = tf.backend_util;
  const [compute, padding] =
    shape.length === 5 ? [computePool3DInfo, pad] : [computePool2DInfo, explicit(pad, 'NHWC')];
  return geometryOf(compute(shape as never, filterSize, strides, 1, padding, dimRoundingMode));
}

/**
 * Turns a number for padding into explicit padding for each axis. Given a number, TensorFlow.js
 * computes the output's width from the window's height and the vertical stride.
 */
function explicit(pad: never, dataFormat: string): never {
  if (typeof pad !== 'number') return pad;
  const image = [
    [0, 0],
    [pad, pad],
    [pad, pad],
  ];
  return image.toSpliced(dataFormat === 'NCHW' ? 1 : 3, 0, [0, 0]) as never;
}

export function geometryOf(info: Info): Geometry {
  const axes = 'inDepth' in info ? AXES : AXES.slice(1);
  const each = (field: string): number[] => axes.map(([axis]) => Reflect.get(info, field + axis));
  const [input, output, strides, spans] = ['in', 'out', 'stride', 'effectiveFilter'].map(each);
  const padding = axes.map(([, before, after], axis): [number, number] => {
    const [low, high] = [before, after].map((side) => Reflect.get(info.padInfo, side));
    // Rounding the output's size up needs more padding at the end than was asked for.
    const needed = (output[axis] - 1) * strides[axis] + spans[axis] - input[axis] - low;
    return [low, high < needed || high >= needed + strides[axis] ? needed : high];
  });
  const isChannelsFirst = info.dataFormat === 'channelsFirst';
  const [window, dilations] = ['filter', 'dilation'].map(each);
  return { isChannelsFirst, input, output, window, strides, spans, padding, dilations };
}
