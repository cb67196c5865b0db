import * as tf from '@tensorflow/tfjs';
import { type Adam, adamStep, updateAverage } from './adam.js';
import { keepingConstraints } from './constraints.js';
import type { MethodChange, Stock } from './method-changes.js';
import {
  type Gradients,
  inSlotOrder,
  listOf,
  type NamedGradient,
  variableOf,
} from './optimizer-slots.js';

type Slots = { variable: tf.Variable }[];

interface Adadelta {
  learningRate: number;
  rho: number;
  epsilon: number;
  accumulatedGrads: Slots;
  accumulatedUpdates: Slots;
}

interface RmsProp {
  learningRate: number;
  decay: number;
  momentum: number;
  epsilon: number;
  centered: boolean;
  accumulatedMeanSquares: Slots;
  accumulatedMeanGrads: Slots;
  accumulatedMoments: Slots;
}

const WITH_SLOTS = [
  tf.MomentumOptimizer,
  tf.RMSPropOptimizer,
  tf.AdagradOptimizer,
  tf.AdadeltaOptimizer,
  tf.AdamOptimizer,
  tf.AdamaxOptimizer,
];

export const BUILT_IN_OPTIMIZERS: readonly { prototype: object }[] = [
  tf.SGDOptimizer,
  ...WITH_SLOTS,
];

/** A later entry wraps an earlier one, so the updates listed first get gradients in slot order. */
export const OPTIMIZERS: MethodChange[] = [
  {
    classes: [tf.AdamOptimizer],
    method: 'applyGradients',
    reason: 'For speed: it passes over each weight fourteen times',
    run: (stock, optimizer: Adam, gradients: NamedGradient[]) =>
      tf.tidy(() => updateEach(stock, optimizer, gradients, adamStep(optimizer))),
  },
  {
    classes: [tf.AdadeltaOptimizer],
    method: 'applyGradients',
    reason:
      'It divides by the mean square from before this gradient, so first steps are far too long',
    run(stock, optimizer: Adadelta, gradients: NamedGradient[]) {
      const { learningRate, rho, epsilon } = optimizer;
      descend(stock, optimizer, gradients, (gradient, position) => {
        const squares = optimizer.accumulatedGrads[position].variable;
        const steps = optimizer.accumulatedUpdates[position].variable;
        updateAverage(squares, tf.square(gradient), rho);
        const ratio = tf.div(tf.add(steps, epsilon), tf.add(squares, epsilon));
        const step = tf.mul(gradient, tf.sqrt(ratio));
        updateAverage(steps, tf.square(step), rho);
        return tf.mul(step, learningRate);
      });
    },
  },
  {
    classes: [tf.RMSPropOptimizer],
    method: 'applyGradients',
    reason: 'When centred, it subtracts epsilon from the variance, whose root is then NaN',
    run(stock, optimizer: RmsProp, gradients: NamedGradient[]) {
      if (!optimizer.centered) return stock(optimizer, gradients);
      const { learningRate, decay, momentum, epsilon } = optimizer;
      return descend(stock, optimizer, gradients, (gradient, position) => {
        const squares = optimizer.accumulatedMeanSquares[position].variable;
        const mean = optimizer.accumulatedMeanGrads[position].variable;
        const velocity = optimizer.accumulatedMoments[position].variable;
        updateAverage(squares, tf.square(gradient), decay);
        updateAverage(mean, gradient, decay);
        // Rounding can take the variance of a steady gradient below 0.
        const variance = tf.relu(tf.sub(squares, tf.square(mean)));
        const step = tf.div(tf.mul(gradient, learningRate), tf.sqrt(tf.add(variance, epsilon)));
        velocity.assign(tf.add(tf.mul(velocity, momentum), step));
        return velocity;
      });
    },
  },
  {
    classes: WITH_SLOTS,
    method: 'applyGradients',
    reason: 'Slots are matched to gradients by position, and not by variable',
    run: (stock, optimizer: object, gradients: Gradients) =>
      stock(optimizer, inSlotOrder(optimizer, gradients)),
  },
  {
    classes: BUILT_IN_OPTIMIZERS,
    method: 'applyGradients',
    reason: 'Weight constraints are not applied',
    run: (stock, optimizer: object, gradients: Gradients) =>
      keepingConstraints(listOf(gradients).map(variableOf), () => stock(optimizer, gradients)),
  },
  {
    classes: [tf.MomentumOptimizer],
    method: 'setMomentum',
    reason: 'The tensor that the update uses keeps the old momentum',
    run(stock, optimizer: { m: tf.Scalar }, momentum: number) {
      stock(optimizer, momentum);
      optimizer.m.dispose();
      optimizer.m = tf.keep(tf.scalar(momentum));
    },
  },
];

/** Subtracts a step from each variable that has a gradient. */
function descend(
  stock: Stock,
  optimizer: object,
  gradients: NamedGradient[],
  stepOf: (gradient: tf.Tensor, position: number) => tf.Tensor,
): void {
  updateEach(stock, optimizer, gradients, (variable, gradient, position) =>
    variable.assign(tf.sub(variable, stepOf(gradient, position))),
  );
}

function updateEach(
  stock: Stock,
  optimizer: object,
  gradients: NamedGradient[],
  update: (variable: tf.Variable, gradient: tf.Tensor, position: number) => void,
): void {
  // Given no gradients, the stock update makes any missing slots and counts the iteration.
  stock(
    optimizer,
    gradients.map(({ name }) => ({ name, tensor: null })),
  );
  gradients.forEach((gradient, position) => {
    const { tensor } = gradient;
    if (tensor) tf.tidy(() => update(variableOf(gradient), tensor, position));
  });
}
