// Faster time steps for the built-in recurrent cells. Work that does not depend on the state is
// done once for the whole sequence, whereas the stock cells multiply the input and split their
// kernel at every step.
import * as tf from '@tensorflow/tfjs';
import { isBuiltIn } from '../built-in.js';

type Tensor = tf.Tensor;
type Activation = tf.serialization.Serializable & { apply(x: Tensor): Tensor };

/** The fields of the simple, GRU and LSTM cells. Not every cell has all of them. */
export interface PlainCell extends tf.layers.Layer {
  units: number;
  dropout: number;
  recurrentDropout: number;
  dropoutFunc?: (ones: Tensor, rate: number) => Tensor;
  activation: Activation;
  recurrentActivation: Activation;
  kernel: tf.LayerVariable;
  recurrentKernel: tf.LayerVariable;
  bias: tf.LayerVariable | null;
}

/** How a cell goes from one state to the next. */
interface Recurrence {
  /** How to split the columns of `input · kernel`: each part's width, in multiples of `units`. */
  readonly parts: number[];
  /**
   * Gives the next states.
   *
   * @param inputs The parts of that product, with the bias.
   * @param kernels The same parts of the recurrent kernel.
   * @param hidden The first state, as the gates see it after recurrent dropout.
   */
  step(
    cell: PlainCell,
    inputs: Tensor[],
    kernels: Tensor[],
    hidden: Tensor,
    states: Tensor[],
  ): Tensor[];
}

/** Gives the output, followed by the next states, for the input at one time. */
type TimeStep = (time: number, states: Tensor[]) => Tensor[];

const RECURRENCES: Record<string, Recurrence> = {
  SimpleRNNCell: {
    parts: [1],
    step: (cell, [input], [kernel], hidden) => [
      cell.activation.apply(affine(hidden, kernel, input)),
    ],
  },
  GRUCell: {
    parts: [2, 1],
    step(cell, [toGates, toCandidate], [gateKernel, candidateKernel], hidden, [state]) {
      const [update, reset] = gates(cell, affine(hidden, gateKernel, toGates), 2);
      const candidate = cell.activation.apply(
        affine(tf.mul(reset, hidden), candidateKernel, toCandidate),
      );
      return [tf.add(candidate, tf.mul(update, tf.sub(state, candidate)))];
    },
  },
  LSTMCell: {
    parts: [4],
    step(cell, [input], [kernel], hidden, [, carry]) {
      const { units, activation, recurrentActivation } = cell;
      const [toFirstGates, toCandidate, toOutput] = tf.split(
        affine(hidden, kernel, input),
        [2 * units, units, units],
        1,
      );
      const [inputGate, forgetGate] = gates(cell, toFirstGates, 2);
      const next = tf.add(
        tf.mul(forgetGate, carry),
        tf.mul(inputGate, activation.apply(toCandidate)),
      );
      return [tf.mul(recurrentActivation.apply(toOutput), activation.apply(next)), next];
    },
  },
};

/** Whether this is a built-in simple, GRU or LSTM cell that the user has not changed. */
export function isPlainCell(cell: tf.layers.Layer): cell is PlainCell {
  const className = cell.getClassName();
  return (
    Object.hasOwn(RECURRENCES, className) && isBuiltIn(cell.constructor) && isBuiltIn(cell.call)
  );
}

/** Draws a mask for a tensor of this shape. */
export function dropoutMask(cell: PlainCell, shape: number[], rate: number): Tensor {
  return (cell.dropoutFunc ?? tf.dropout)(tf.fill(shape, 1), rate);
}

/**
 * Prepares the steps over a sequence. Call it inside `tf.tidy`.
 *
 * @param sequence Has the shape `[time, batch, features]`.
 * @param masks For the features and for the state, where there is dropout.
 */
export function stepsOver(
  cell: PlainCell,
  sequence: Tensor,
  [inputMask, stateMask]: (Tensor | undefined)[],
): TimeStep {
  const { parts, step } = RECURRENCES[cell.getClassName()];
  const [length, batch, features] = sequence.shape as number[];
  const cut = (weight: tf.LayerVariable): Tensor[] =>
    tf.split(
      weight.read(),
      parts.map((part) => part * cell.units),
      -1,
    );
  const rows = tf.reshape(inputMask ? tf.mul(sequence, inputMask) : sequence, [-1, features]);
  const biases = cell.bias && cut(cell.bias);
  const inputs = cut(cell.kernel).map((kernel, part) => {
    const product = biases ? affine(rows, kernel, biases[part]) : tf.matMul(rows, kernel);
    return tf.unstack(tf.reshape(product, [length, batch, -1]));
  });
  const kernels = cut(cell.recurrentKernel);
  return (time, states) => {
    const hidden = stateMask ? tf.mul(states[0], stateMask) : states[0];
    const now = inputs.map((part) => part[time]);
    const next = step(cell, now, kernels, hidden, states);
    return [next[0], ...next];
  };
}

function affine(x: Tensor, kernel: Tensor, offset: Tensor): Tensor {
  return tf.add(tf.matMul(x, kernel), offset);
}

/** The usual activations work element by element, so one call serves all the gates. */
function gates({ recurrentActivation }: PlainCell, sums: Tensor, count: number): Tensor[] {
  const activate = (x: Tensor): Tensor => recurrentActivation.apply(x);
  const isElementwise = ['hardSigmoid', 'sigmoid'].includes(recurrentActivation.getClassName());
  return isElementwise
    ? tf.split(activate(sums), count, 1)
    : tf.split(sums, count, 1).map(activate);
}
