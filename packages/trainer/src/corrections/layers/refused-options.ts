// Options that the stock constructors accept and throw away. Most come from Keras.
import type * as tf from '@tensorflow/tfjs';
import { refusal } from './reports.js';

interface RefusedOption {
  /** Matches the names under which the classes are saved. */
  readonly classes: RegExp;
  readonly option: string;
  /** The value that asks for what TensorFlow.js does anyway. */
  readonly harmless?: unknown;
  readonly workaround: string;
}

const REFUSED_OPTIONS: RefusedOption[] = [
  {
    classes: /./,
    option: 'activityRegularizer',
    workaround:
      "Make the layer's output an output of the model, and add the penalty in the loss function",
  },
  {
    classes: /Conv/,
    option: 'groups',
    harmless: 1,
    workaround: 'Use depthwiseConv2d, or one convolution for each group',
  },
  {
    classes: /Transpose$/,
    option: 'outputPadding',
    workaround: 'Add a zeroPadding2d or cropping2D layer',
  },
  {
    classes: /Pooling1D$/,
    option: 'dataFormat',
    harmless: 'channelsLast',
    workaround: 'Put a permute layer before it',
  },
  { classes: /^Global/, option: 'keepdims', harmless: false, workaround: 'Add a reshape layer' },
  { classes: /^ReLU$/, option: 'negativeSlope', harmless: 0, workaround: 'Use leakyReLU' },
  { classes: /^ReLU$/, option: 'threshold', harmless: 0, workaround: 'Use thresholdedReLU' },
  {
    classes: /RNN$|^GRU$|^LSTM$/,
    option: 'timeMajor',
    harmless: false,
    workaround: 'Transpose the batch',
  },
  {
    classes: /^Bidirectional$/,
    option: 'backwardLayer',
    workaround: 'Use two layers, one with goBackwards',
  },
  {
    classes: /^BatchNormalization$/,
    option: 'renorm',
    harmless: false,
    workaround: 'Leave it out',
  },
  {
    classes: /^LayerNormalization$/,
    option: 'gammaConstraint',
    workaround: 'Constrain the weight in a hook',
  },
  {
    classes: /^LayerNormalization$/,
    option: 'betaConstraint',
    workaround: 'Constrain the weight in a hook',
  },
  { classes: /^SpatialDropout1D$/, option: 'noiseShape', workaround: 'Use dropout' },
  {
    classes: /^Gaussian|^AlphaDropout$/,
    option: 'seed',
    workaround: "Use the Runner's seed, or withSeed",
  },
];

/** Throws if a layer was given an option that it has thrown away. */
export function checkOptions(layer: tf.layers.Layer, options: Record<string, unknown>): void {
  for (const { classes, option, harmless, workaround } of REFUSED_OPTIONS) {
    const value = options[option];
    if (value != null && value !== harmless && classes.test(layer.getClassName()))
      throw refusal(layer.name, `TensorFlow.js does not implement ${option} here. ${workaround}`);
  }
}
