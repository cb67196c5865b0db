// Settings that the stock forward pass silently ignores or misreads. Making them work here would
// make the saved model predict differently in a browser.
import type * as tf from '@tensorflow/tfjs';
import type { MethodChange } from './method-changes.js';
import { refusal } from './reports.js';

/** The fields of layers that the table reads. */
interface Settings {
  dilationRate?: number | number[];
  dataFormat?: string;
  padding?: unknown;
  rate?: number;
  dropout?: number;
  recurrentDropout?: number;
  sharedAxes?: number[] | null;
  cropToAspectRatio?: boolean;
}

interface RefusedSetting {
  readonly classes: string[];
  readonly isSet: (layer: Settings) => unknown;
  /** What goes wrong, and the workaround. */
  readonly reason: string;
}

const isDilated = ({ dilationRate = 1 }: Settings): boolean =>
  [dilationRate].flat().some((rate) => rate !== 1);
const POOLS = ['1D', '2D', '3D'].flatMap((rank) => [`MaxPooling${rank}`, `AveragePooling${rank}`]);

const REFUSED_SETTINGS: RefusedSetting[] = [
  {
    classes: ['DepthwiseConv2D'],
    isSet: isDilated,
    reason:
      'TensorFlow.js ignores dilationRate in this layer. Use separableConv2d, which dilates, ' +
      'or call tf.depthwiseConv2d in a layer of your own',
  },
  {
    classes: ['Conv2DTranspose', 'Conv3DTranspose'],
    isSet: isDilated,
    reason:
      'TensorFlow.js ignores dilationRate in this layer. Use a larger kernel, ' +
      'or upsample and then use a dilated convolution',
  },
  {
    classes: ['Conv1D'],
    isSet: ({ dataFormat }) => dataFormat === 'channelsFirst',
    reason:
      'with channelsFirst, TensorFlow.js gives the output with channels last and does not save ' +
      'the option. Put a permute layer before and after a channelsLast convolution',
  },
  {
    classes: ['Conv2D', 'Conv3D', 'DepthwiseConv2D', ...POOLS],
    isSet: ({ padding }) => padding === 'causal',
    reason: "causal padding exists only for conv1d. Pad the input, and use padding: 'valid'",
  },
  {
    classes: ['PReLU'],
    isSet: ({ sharedAxes }) => sharedAxes?.some((axis) => axis < 1),
    reason: 'TensorFlow.js ignores sharedAxes below 1. Count the axes from the front',
  },
  {
    classes: ['Resizing'],
    isSet: ({ cropToAspectRatio }) => cropToAspectRatio,
    reason:
      'TensorFlow.js does not crop for cropToAspectRatio. Put a centerCrop layer before this one',
  },
  {
    classes: ['Dropout', 'SpatialDropout1D', 'GaussianDropout', 'AlphaDropout'],
    isSet: ({ rate }) => !(Number(rate) < 1),
    reason: 'TensorFlow.js drops nothing unless the rate is below 1. Give a rate from 0 up to 1',
  },
  {
    classes: ['SimpleRNNCell', 'GRUCell', 'LSTMCell', 'ConvLSTM2DCell'],
    isSet: ({ dropout, recurrentDropout }) => dropout === 1 || recurrentDropout === 1,
    reason:
      'TensorFlow.js drops nothing unless dropout and recurrentDropout are below 1. Lower them',
  },
];

const exempted = new WeakSet<tf.layers.Layer>();

/** Lets a layer run as it does in stock TensorFlow.js, whatever its settings. */
export function exempt(layer: tf.layers.Layer): void {
  exempted.add(layer);
}

/** Throws if a layer has one of the refused settings. */
export function checkSettings(layer: tf.layers.Layer): void {
  if (exempted.has(layer)) return;
  const className = layer.getClassName();
  for (const { classes, isSet, reason } of REFUSED_SETTINGS)
    if (classes.includes(className) && isSet(layer as Settings)) throw refusal(layer.name, reason);
}

export const REFUSALS: MethodChange[] = [
  {
    classes: [...new Set(REFUSED_SETTINGS.flatMap(({ classes }) => classes))],
    method: 'call',
    reason: 'A layer that was made before the corrections has not been checked',
    run(stock, layer: tf.layers.Layer, ...args: unknown[]) {
      checkSettings(layer);
      return stock(layer, ...args);
    },
  },
];
