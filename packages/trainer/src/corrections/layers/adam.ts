import * as tf from '@tensorflow/tfjs';
import { canFuse, FusedKernel } from '../fused-kernels.js';
import { runKernel } from '../shapes.js';

/** The fields of the stock optimizer. */
export interface Adam {
  learningRate: number;
  beta1: number;
  beta2: number;
  epsilon: number;
  /** Each beta to the power of t, where t is the number of the next step. */
  accBeta1: tf.Variable;
  accBeta2: tf.Variable;
  accumulatedFirstMoment: { variable: tf.Variable }[];
  accumulatedSecondMoment: { variable: tf.Variable }[];
}

/** For a smaller weight, setting up the fused kernel takes longer than the ops that it saves. */
const MIN_FUSED_SIZE = 16_384;

/**
 * Returns a function that applies the next Adam step to one weight. The bias correction is folded
 * into the rate and epsilon, which saves two passes over each weight. Call it inside `tf.tidy`.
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
      // The betas are inputs. As attributes, scheduled betas would need a new program every step.
      const betas = { beta1: tf.scalar(beta1), beta2: tf.scalar(beta2) };
      const inputs = { weight, mean, meanSquare, gradient, rate, ...betas, epsilon };
      const results = [runKernel(FusedKernel.adamUpdate, inputs)].flat();
      for (const [index, variable] of [weight, mean, meanSquare].entries())
        variable.assign(results[index]);
      return;
    }
    updateAverage(mean, gradient, beta1);
    updateAverage(meanSquare, tf.square(gradient), beta2);
    weight.assign(tf.sub(weight, tf.div(tf.mul(mean, rate), tf.add(tf.sqrt(meanSquare), epsilon))));
  };
}

/** Moves a running average towards a value. */
export function updateAverage(average: tf.Variable, value: tf.Tensor, decay: number): void {
  average.assign(tf.add(tf.mul(average, decay), tf.mul(value, 1 - decay)));
}
