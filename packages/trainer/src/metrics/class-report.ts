import { areaUnderRoc } from './auc.js';
import type { Tally } from './class-tally.js';

/** How a classifier did on one class. A ratio whose denominator is 0 is reported as 0. */
export interface ClassScores {
  name: string;
  /** The number of samples whose true class this is. */
  support: number;
  precision: number;
  recall: number;
  f1: number;
  /**
   * The one-vs-rest ROC AUC. It is absent if it was not asked for, or if the class has all of the
   * samples or none.
   */
  auc?: number;
}

/** How a classifier did on a whole set. */
export interface ClassificationReport {
  /** `top1` and the like, and the macro averages of `precision`, `recall`, `f1` and `auc`. */
  metrics: Record<string, number>;
  classes: ClassScores[];
  /** The counts by true class, then by predicted class. It is absent above 1,000 classes. */
  confusion?: number[][];
}

const MAX_CONFUSION_CLASSES = 1000;

export function reportOf(
  tally: Tally,
  names: readonly string[],
  topK: readonly number[],
): ClassificationReport {
  const { classCount, pairs, rankCounts } = tally;
  const zeros = (): number[] => new Array(classCount).fill(0);
  const [supports, predictions, hits] = [zeros(), zeros(), zeros()];
  const confusion = classCount <= MAX_CONFUSION_CLASSES ? zeros().map(zeros) : undefined;
  for (const [pair, count] of pairs) {
    const [truth, predicted] = [Math.floor(pair / classCount), pair % classCount];
    supports[truth] += count;
    predictions[predicted] += count;
    if (truth === predicted) hits[truth] = count;
    if (confusion) confusion[truth][predicted] = count;
  }
  const total = sum(supports);
  const classes = supports.map((support, index): ClassScores => {
    const hasBothSides = support > 0 && support < total;
    return {
      name: names[index] ?? String(index),
      support,
      precision: hits[index] / (predictions[index] || 1),
      recall: hits[index] / (support || 1),
      f1: (2 * hits[index]) / (support + predictions[index] || 1),
      ...(tally.aucBatches && hasBothSides && { auc: aucOf(tally, index, support, total) }),
    };
  });

  const metrics: Record<string, number> = {};
  for (const k of topK) metrics[`top${k}`] = sum([...rankCounts.subarray(0, k)]) / total;
  // A class that has no sample and is never predicted is left out of the averages.
  const present = classes.filter(({ support }, index) => support + predictions[index] > 0);
  for (const key of ['precision', 'recall', 'f1', 'auc'] as const) {
    const values = present.flatMap((scores) => scores[key] ?? []);
    if (key !== 'auc' || tally.aucBatches) metrics[key] = sum(values) / values.length;
  }
  if (tally.nanCount > 0) for (const key in metrics) metrics[key] = Number.NaN;
  return { metrics, classes, confusion };
}

function aucOf(
  { aucBatches = [], classCount }: Tally,
  index: number,
  support: number,
  total: number,
): number {
  const [positives, negatives] = [new Float64Array(support), new Float64Array(total - support)];
  let [positive, negative] = [0, 0];
  for (const { labels, scores } of aucBatches) {
    for (let sample = 0; sample < labels.length; sample++) {
      const score = scores[sample * classCount + index];
      if (labels[sample] === index) positives[positive++] = score;
      else if (labels[sample] >= 0) negatives[negative++] = score;
    }
  }
  return areaUnderRoc(positives, negatives);
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
