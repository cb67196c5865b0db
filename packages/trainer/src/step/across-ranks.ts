import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import type { Cluster } from '../distributed/cluster.js';
import type { GradientSum } from './gradient-sum.js';
import { assignValues } from './tensors.js';
import type { Weight } from './weights.js';

/** Turns this rank's sum of gradients into that of all ranks, in one all-reduce. */
export async function sumGradients(
  cluster: Cluster,
  trainable: Weight[],
  total: GradientSum,
): Promise<void> {
  // The layout: the samples, then for each weight whether it has a gradient, and the gradient.
  const starts = [1];
  for (const { variable } of trainable) starts.push(starts[starts.length - 1] + 1 + variable.size);
  const packed = new Float32Array(starts[trainable.length]);
  packed[0] = total.samples;
  await Promise.all(
    trainable.map(async (weight, index) => {
      const sum = total.sums.get(weight);
      if (!sum) return;
      packed[starts[index]] = 1;
      packed.set(await sum.data(), starts[index] + 1);
    }),
  );
  cluster.sum(packed);
  total.clear();
  total.samples = packed[0];
  trainable.forEach((weight, index) => {
    if (packed[starts[index]] === 0) return;
    const values = packed.subarray(starts[index] + 1, starts[index + 1]);
    total.sums.set(weight, tf.tensor(values, weight.variable.shape));
  });
}

/** Gives every rank the values that these weights have on rank 0. */
export async function shareWeights(cluster: Cluster, weights: readonly Weight[]): Promise<void> {
  if (cluster.worldSize === 1) return;
  const sent = cluster.rank === 0 ? weights : [];
  const values = cluster.broadcast(await Promise.all(sent.map(({ variable }) => variable.data())));
  if (cluster.rank === 0) return;
  if (values.length !== weights.length) {
    throw new SidelogError(
      'ERR_MPI',
      `This rank has ${weights.length} weights and rank 0 ${values.length}`,
    );
  }
  weights.forEach(({ variable }, index) => {
    assignValues(variable, values[index]);
  });
}
