import * as tf from '@tensorflow/tfjs';
import type { CallOptions, Inputs, MethodChange } from './method-changes.js';
import { warnNotOnStock } from './reports.js';

type Layer = tf.layers.Layer;
type Activation = { apply(x: tf.Tensor): tf.Tensor };

interface Cell {
  cells?: Cell[];
  dropoutMask?: Inputs | null;
  recurrentDropoutMask?: Inputs | null;
}

interface GruCell extends Cell {
  units: number;
  dropout: number;
  recurrentDropout: number;
  dropoutFunc?: (ones: tf.Tensor, rate: number) => tf.Tensor;
  activation: Activation;
  recurrentActivation: Activation;
  kernel: tf.LayerVariable;
  recurrentKernel: tf.LayerVariable;
  bias: tf.LayerVariable | null;
}

/** The options of model calls in which a recurrent layer has had an initial state. */
const withInitialState = new WeakSet<object>();

export const RECURRENT: MethodChange[] = [
  {
    classes: [tf.layers.RNN, 'Bidirectional'],
    method: 'apply',
    reason: 'The initial state is written into options that all layers of a model share',
    run(stock, layer: Layer, inputs: unknown, options?: CallOptions) {
      // In a stock prediction, layers share their options only once there is a mask.
      if (options && 'mask' in options && Array.isArray(inputs)) {
        if (withInitialState.has(options))
          warnNotOnStock(layer.name, 'a recurrent layer after a masked one with an initial state');
        if (inputs.length > 1) withInitialState.add(options);
      }
      return stock(layer, inputs, { ...options });
    },
  },
  {
    classes: [tf.layers.RNN],
    method: 'call',
    reason: '`rnn({ cell })` keeps its first dropout masks for ever, even in prediction',
    run: (stock, layer: { cell: Cell }, ...args: unknown[]) =>
      withNewMasks(layer.cell, () => stock(layer, ...args)),
  },
  {
    classes: [tf.layers.RNNCell],
    method: 'apply',
    reason: 'A cell that is applied by itself keeps its first dropout masks for ever',
    run: (stock, cell: Cell, ...args: unknown[]) => withNewMasks(cell, () => stock(cell, ...args)),
  },
  {
    classes: ['GRUCell'],
    method: 'call',
    reason: 'Recurrent dropout also drops and scales the state that is carried, which then grows',
    run: (stock, cell: GruCell, inputs: tf.Tensor[], options: CallOptions) =>
      options.training && cell.recurrentDropout > 0
        ? tf.tidy(() => gruStepWithDropout(cell, inputs))
        : stock(cell, inputs, options),
  },
  {
    classes: [tf.layers.RNN, 'ConvLSTM2D'],
    method: 'resetStates',
    reason: 'Training keeps every old state, though the tape has its own copies',
    run: (stock, layer: Layer, states?: Inputs) => stock(layer, states, false),
  },
  {
    classes: ['ConvLSTM2D'],
    method: 'computeOutputShape',
    reason: 'With an initial state, the list of shapes is taken for one shape',
    run(stock, layer: Layer, shape: tf.Shape | tf.Shape[]) {
      if (!Array.isArray(shape[0])) return stock(layer, shape);
      warnNotOnStock(layer.name, 'convLstm2d with an initial state');
      return stock(layer, shape[0]);
    },
  },
  {
    classes: ['StackedRNNCells'],
    method: 'setWeights',
    reason: "Each cell is given the next one's weights",
    run: (_, cells: Layer, weights: tf.Tensor[]) =>
      tf.layers.Layer.prototype.setWeights.call(cells, weights),
  },
];

/** Runs a call in which the cell draws its own dropout masks, and disposes of them afterwards. */
function withNewMasks<Result>(cell: Cell, call: () => Result): Result {
  dropMasks(cell);
  try {
    return call();
  } finally {
    dropMasks(cell);
  }
}

function dropMasks(cell: Cell): void {
  cell.cells?.forEach(dropMasks);
  for (const field of ['dropoutMask', 'recurrentDropoutMask'] as const) {
    if (!cell[field]) continue;
    tf.dispose(cell[field]);
    cell[field] = null;
  }
}

/** The gates see the state through the mask, and the state is carried on whole. */
function gruStepWithDropout(cell: GruCell, [x, state]: tf.Tensor[]): tf.Tensor[] {
  const { units, dropout, recurrentDropout, recurrentActivation, bias } = cell;
  const drawMask = (like: tf.Tensor, rate: number): tf.Tensor =>
    tf.keep((cell.dropoutFunc ?? tf.dropout)(tf.ones(like.shape), rate));
  if (dropout > 0) cell.dropoutMask ??= drawMask(x, dropout);
  cell.recurrentDropoutMask ??= drawMask(state, recurrentDropout);

  const seenInput = dropout > 0 ? tf.mul(x, cell.dropoutMask as tf.Tensor) : x;
  const seenState = tf.mul(state, cell.recurrentDropoutMask as tf.Tensor);
  const projected = tf.matMul(seenInput, cell.kernel.read());
  const sizes = [2 * units, units];
  const [toGates, toCandidate] = tf.split(
    bias ? tf.add(projected, bias.read()) : projected,
    sizes,
    1,
  );
  const [gateKernel, candidateKernel] = tf.split(cell.recurrentKernel.read(), sizes, 1);
  const [update, reset] = tf
    .split(tf.add(toGates, tf.matMul(seenState, gateKernel)), 2, 1)
    .map((gate) => recurrentActivation.apply(gate));
  const candidate = cell.activation.apply(
    tf.add(toCandidate, tf.matMul(tf.mul(reset, seenState), candidateKernel)),
  );
  const next = tf.add(candidate, tf.mul(update, tf.sub(state, candidate)));
  return [next, next];
}
