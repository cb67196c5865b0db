import * as tf from '@tensorflow/tfjs';
import { canFuse, FusedKernel } from '../fused-kernels.js';
import { runKernel } from '../shapes.js';

/** The fields of the stock optimizer. */
export interface Adam {
  learningRate: number;
  beta1: number;
  beta2: number;
  epsilon: number;
  /** Each beta to the power of the number of the step to come. */
  accBeta1: tf.Variable;
  accBeta2: tf.Variable;
  accumulatedFirstMoment: { variable: tf.Variable }[];
  accumulatedSecondMoment: { variable: tf.Variable }[];
}

/** For a smaller weight, setting up the fused kernel takes longer than the ops that it saves. */
const MIN_FUSED_SIZE = 16_384;

/**
 * Gives the function that makes the coming step for one weight. The correction for the first steps
 * goes into the rate and epsilon, which spares two passes over each weight. Call it inside `tf.tidy`.
 */
export function adamStep(
  adam: Adam,
): (weight: tf.Variable, gradient: tf.Tensor, position: number) => void {
  const { beta1, beta2 } = adam;
  const correction = tf.pow(tf.sub(1, adam.accBeta2), 0.5);
  const rate = tf.div(tf.mul(correction, adam.learningRate), tf.sub(1, adam.accBeta1));
  const epsilon = tf.mul(correction, adam.epsilon);

  return (weight, gradient, position) => {
    const mean = adam.accumulatedFirstMoment[position].variable;
    const meanSquare = adam.accumulatedSecondMoment[position].variable;
    const isFused =
      weight.size >= MIN_FUSED_SIZE &&
      tf.util.arraysEqual(weight.shape, gradient.shape) &&
      canFuse(FusedKernel.adamUpdate);
    if (isFused) {
      // As attributes, betas that are on a schedule would need a new program for each step.
      const betas = { beta1: tf.scalar(beta1), beta2: tf.scalar(beta2) };
      const inputs = { weight, mean, meanSquare, gradient, rate, ...betas, epsilon };
      const results = [runKernel(FusedKernel.adamUpdate, inputs)].flat();
      for (const [index, variable] of [weight, mean, meanSquare].entries())
        variable.assign(results[index]);
      return;
    }
    blend(mean, gradient, beta1);
    blend(meanSquare, tf.square(gradient), beta2);
    weight.assign(tf.sub(weight, tf.div(tf.mul(mean, rate), tf.add(tf.sqrt(meanSquare), epsilon))));
  };
}

/** Moves a running average towards a value. */
export function blend(average: tf.Variable, value: tf.Tensor, decay: number): void {
  average.assign(tf.add(tf.mul(average, decay), tf.mul(value, 1 - decay)));
}
