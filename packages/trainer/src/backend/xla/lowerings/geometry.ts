import type * as tf from '@tensorflow/tfjs';
import type { Padding } from '../hlo/types.js';

/** How a filter or a pool's window lies on its input. Each list has an entry for each spatial axis. */
export interface Geometry {
  readonly isChannelsFirst: boolean;
  readonly input: number[];
  readonly output: number[];
  readonly strides: number[];
  readonly dilations: number[];
  /** The stretch of the input that the filter covers, with its dilation. */
  readonly spans: number[];
  readonly padding: Padding;
}

type Info = tf.backend_util.Conv2DInfo | tf.backend_util.Conv3DInfo;

const AXES = [
  ['Depth', 'front', 'back'],
  ['Height', 'top', 'bottom'],
  ['Width', 'left', 'right'],
];

export function geometryOf(info: Info): Geometry {
  const axes = 'inDepth' in info ? AXES : AXES.slice(1);
  const each = (field: string): number[] => axes.map(([axis]) => Reflect.get(info, field + axis));
  const [input, output, strides, spans] = ['in', 'out', 'stride', 'effectiveFilter'].map(each);
  const padding = axes.map(([, before, after], axis): Padding[number] => {
    const [low, high] = [before, after].map((side) => Reflect.get(info.padInfo, side));
    // Rounding the output's size up needs more padding at the end than was asked for.
    const needed = (output[axis] - 1) * strides[axis] + spans[axis] - input[axis] - low;
    return [low, high < needed || high >= needed + strides[axis] ? needed : high];
  });
  const isChannelsFirst = info.dataFormat === 'channelsFirst';
  return { isChannelsFirst, input, output, strides, spans, padding, dilations: each('dilation') };
}

/** The padding of the output's gradient, spread out by the strides, that gives the input's. */
export function transposedPadding({ input, output, strides, spans, padding }: Geometry): Padding {
  return padding.map(([low], axis) => {
    const spread = (output[axis] - 1) * strides[axis] + 1;
    return [spans[axis] - 1 - low, input[axis] - spread + low];
  });
}
