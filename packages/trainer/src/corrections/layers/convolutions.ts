import * as tf from '@tensorflow/tfjs';
import { firstOf, type Inputs, type MethodChange, withFields } from './method-changes.js';
import { refusal, warnNotOnStock } from './reports.js';

interface Convolution extends tf.layers.Layer {
  filters: number;
  kernelSize: number[];
  dilationRate: number[];
  padding: string;
  dataFormat: string;
  useBias: boolean;
}

const channelsLast = (x: tf.Tensor): tf.Tensor => tf.transpose(x, [0, 2, 3, 1]);
const channelsFirst = (x: tf.Tensor): tf.Tensor => tf.transpose(x, [0, 3, 1, 2]);

export const CONVOLUTIONS: MethodChange[] = [
  {
    classes: ['Conv1D'],
    method: 'call',
    reason: 'Causal padding throws',
    run(stock, layer: Convolution, inputs: Inputs, options: unknown) {
      if (layer.padding !== 'causal') return stock(layer, inputs, options);
      warnNotOnStock(layer.name, 'causal padding');
      const reach = layer.dilationRate[0] * (layer.kernelSize[0] - 1);
      return tf.tidy(() => {
        const padded = tf.pad(firstOf(inputs), [
          [0, 0],
          [reach, 0],
          [0, 0],
        ]);
        return stock(withFields(layer, { padding: 'valid' }), padded, options);
      });
    },
  },
  {
    classes: ['Conv1D'],
    method: 'computeOutputShape',
    reason: 'Causal padding is taken to shorten the sequence',
    run: (stock, layer: Convolution, shape: tf.Shape) =>
      stock(layer.padding === 'causal' ? withFields(layer, { padding: 'same' }) : layer, shape),
  },
  {
    classes: ['SeparableConv2D'],
    method: 'call',
    reason: 'With channels first, the bias is added along the rows',
    run(stock, layer: Convolution, inputs: Inputs, options: unknown) {
      if (layer.dataFormat !== 'channelsFirst' || !layer.useBias || layer.filters === 1)
        return stock(layer, inputs, options);
      const x = firstOf(inputs);
      const rows = layer.computeOutputShape(x.shape)[2];
      // Stock throws, unless the bias happens to broadcast along the rows.
      if (rows === 1 || rows === layer.filters) {
        throw refusal(
          layer.name,
          `with channelsFirst and ${rows} output rows, TensorFlow.js adds the bias along the rows. ` +
            'Use channelsLast, or useBias: false',
        );
      }
      warnNotOnStock(layer.name, 'a separable convolution with channelsFirst and a bias');
      const standIn = withFields(layer, { dataFormat: 'channelsLast' });
      return tf.tidy(() => channelsFirst(stock(standIn, channelsLast(x), options)));
    },
  },
  ...['inputConv', 'recurrentConv'].map(
    (method): MethodChange => ({
      classes: ['ConvLSTM2DCell'],
      method,
      reason: 'Most backends cannot convolve with channels first',
      run(stock, cell: Convolution, x: tf.Tensor, ...rest: unknown[]) {
        if (cell.dataFormat !== 'channelsFirst') return stock(cell, x, ...rest);
        const standIn = withFields(cell, { dataFormat: 'channelsLast' });
        return channelsFirst(stock(standIn, channelsLast(x), ...rest));
      },
    }),
  ),
];
