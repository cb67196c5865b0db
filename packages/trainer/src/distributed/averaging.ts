import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { addTo, type LogValues, meansOf, type Totals } from '../runner/log-buffer.js';
import type { GradientSum } from '../step/gradient-sum.js';
import type { Outputs } from '../step/outputs.js';
import { assignValues, isScalar } from '../step/tensors.js';
import type { Weight } from '../step/weights.js';
import type { Cluster } from './cluster.js';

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

/** The totals of all ranks together. Where they have a string, the lowest rank's is kept. */
export function mergeTotals(cluster: Cluster, mine: Totals): Totals {
  if (cluster.worldSize === 1) return mine;
  const merged: Totals = {};
  for (const totals of cluster.gather(mine).reverse()) {
    for (const [key, total] of Object.entries(totals)) {
      if (typeof total === 'string') merged[key] = total;
      else addTo(merged, key, total[0] / total[1], total[1]);
    }
  }
  return merged;
}

/** The means of a step's logged outputs over all ranks, and the samples that they stand for. */
export async function averageOutputs(
  cluster: Cluster,
  outputs: Outputs,
  size: number,
): Promise<{ values: LogValues; size: number }> {
  const totals: Totals = {};
  for (const [key, output] of size > 0 ? Object.entries(outputs) : []) {
    const value = isScalar(output) ? (await output.data())[0] : output;
    if (typeof value === 'number' || typeof value === 'string') addTo(totals, key, value, size);
  }
  const merged = mergeTotals(cluster, totals);
  return { values: meansOf(merged), size: merged.loss[1] as number };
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
