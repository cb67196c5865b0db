import * as tf from '@tensorflow/tfjs';
import {
  type CallOptions,
  firstOf,
  type Inputs,
  type MethodChange,
  withFields,
} from './method-changes.js';
import { dropoutMask, isPlainCell, type PlainCell, stepsOver } from './recurrent-steps.js';
import { checkSettings } from './refused-settings.js';
import { warnNotOnStock } from './reports.js';

type Layer = tf.layers.Layer;

interface Cell {
  cells?: Cell[];
  dropoutMask?: Inputs | null;
  recurrentDropoutMask?: Inputs | null;
}

interface Rnn {
  cell: Layer;
  goBackwards: boolean;
}

/** The `options` objects of those model calls in which a recurrent layer got an initial state. */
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
    reason: 'For speed: the input is multiplied by the kernel one step at a time',
    run(stock, layer: Rnn, inputs: Inputs, options?: CallOptions) {
      const { cell } = layer;
      const x = firstOf(inputs);
      const isPlain = [inputs].flat().length === 1 && x.rank === 3 && x.size > 0;
      if (!isPlain || !isPlainCell(cell)) return stock(layer, inputs, options);
      checkSettings(cell);
      return tf.tidy(() => {
        // The stock loop still handles masks and states. The prepared cell already has the sequence
        // and ignores its input, so the loop gets a dummy input with one feature.
        layer.cell = preparedCell(cell, x, layer.goBackwards, options?.training);
        try {
          return stock(layer, tf.fill(x.shape.with(2, 1), 0), options);
        } finally {
          layer.cell = cell;
        }
      });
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
    run: (stock, cell: PlainCell & Cell, inputs: tf.Tensor[], options: CallOptions) =>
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

/** A stand-in for a cell. Each call of it computes the next time step of the sequence `x`. */
function preparedCell(
  cell: PlainCell,
  x: tf.Tensor,
  goBackwards: boolean,
  training = false,
): Layer {
  const [batch, length, features] = x.shape as number[];
  const mask = (width: number, rate: number): tf.Tensor | undefined =>
    training && rate > 0 ? dropoutMask(cell, [batch, width], rate) : undefined;
  const step = stepsOver(cell, tf.transpose(x, [1, 0, 2]), [
    mask(features, cell.dropout),
    mask(cell.units, cell.recurrentDropout),
  ]);
  let taken = 0;
  const call = ([, ...states]: tf.Tensor[]): tf.Tensor[] =>
    step(goBackwards ? length - ++taken : taken++, states);
  return withFields(cell, { call });
}

/**
 * One GRU step with recurrent dropout. The masks stay on the cell between steps, as they do in a
 * stack of cells.
 */
function gruStepWithDropout(cell: PlainCell & Cell, [x, state]: tf.Tensor[]): tf.Tensor[] {
  if (cell.dropout > 0) cell.dropoutMask ??= tf.keep(dropoutMask(cell, x.shape, cell.dropout));
  cell.recurrentDropoutMask ??= tf.keep(dropoutMask(cell, state.shape, cell.recurrentDropout));
  const masks = [cell.dropoutMask, cell.recurrentDropoutMask] as tf.Tensor[];
  return stepsOver(cell, tf.expandDims(x), masks)(0, [state]);
}
