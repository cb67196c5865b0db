import type { Cluster } from '../distributed/cluster.js';
import { BATCH_WEIGHT, checkBatchWeight } from '../step/batch-weight.js';
import type { Outputs } from '../step/outputs.js';
import { isScalar } from '../step/tensors.js';
import { addTo, type LogValues, meansOf, type Totals } from './log-buffer.js';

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

/** The means of a step's logged outputs over all ranks, and the weight that they have together. */
export async function averageOutputs(
  cluster: Cluster,
  outputs: Outputs,
  size: number,
): Promise<{ values: LogValues; weight: number }> {
  const read: Record<string, unknown> = {};
  for (const [key, output] of size > 0 ? Object.entries(outputs) : [])
    read[key] = isScalar(output) ? (await output.data())[0] : output;
  const { [BATCH_WEIGHT]: own = size, ...values } = read;
  const weight = checkBatchWeight(own);
  const totals: Totals = {};
  for (const [key, value] of weight > 0 ? Object.entries(values) : [])
    if (typeof value === 'number' || typeof value === 'string') addTo(totals, key, value, weight);
  const merged = mergeTotals(cluster, totals);
  return { values: meansOf(merged), weight: (merged.loss?.[1] as number | undefined) ?? 0 };
}
