import { areaUnderRoc } from './auc.js';
import type { Tally } from './class-tally.js';

/** How a classifier did on one class. A share of nothing is 0. */
export interface ClassScores {
  name: string;
  /** The samples that are of the class. */
  support: number;
  precision: number;
  recall: number;
  f1: number;
  /** Against all other classes. It is absent if it was not asked for, or no sample is on one side. */
  auc?: number;
}

/** How a classifier did on a whole set. */
export interface ClassificationReport {
  /** `top1` and the like, and the means over the classes of `precision`, `recall`, `f1` and `auc`. */
  metrics: Record<string, number>;
  classes: ClassScores[];
  /** The counts by true class and then by guess. It is absent with more than 1,000 classes. */
  confusion?: number[][];
}

const MAX_CONFUSION_CLASSES = 1000;

export function reportOf(
  tally: Tally,
  names: readonly string[],
  topK: readonly number[],
): ClassificationReport {
  const { classCount, pairs, places } = tally;
  const zeros = (): number[] => new Array(classCount).fill(0);
  const [supports, guesses, hits] = [zeros(), zeros(), zeros()];
  const confusion = classCount <= MAX_CONFUSION_CLASSES ? zeros().map(zeros) : undefined;
  for (const [pair, count] of pairs) {
    const [truth, guess] = [Math.floor(pair / classCount), pair % classCount];
    supports[truth] += count;
    guesses[guess] += count;
    if (truth === guess) hits[truth] = count;
    if (confusion) confusion[truth][guess] = count;
  }
  const total = sum(supports);
  const classes = supports.map((support, index): ClassScores => {
    const hasBothSides = support > 0 && support < total;
    return {
      name: names[index] ?? String(index),
      support,
      precision: hits[index] / (guesses[index] || 1),
      recall: hits[index] / (support || 1),
      f1: (2 * hits[index]) / (support + guesses[index] || 1),
      ...(tally.ranked && hasBothSides && { auc: aucOf(tally, index, support, total) }),
    };
  });

  const metrics: Record<string, number> = {};
  for (const k of topK) metrics[`top${k}`] = sum([...places.subarray(0, k)]) / total;
  // A class that is neither among the samples nor ever guessed has no say.
  const present = classes.filter(({ support }, index) => support + guesses[index] > 0);
  for (const key of ['precision', 'recall', 'f1', 'auc'] as const) {
    const values = present.flatMap((scores) => scores[key] ?? []);
    if (key !== 'auc' || tally.ranked) metrics[key] = sum(values) / values.length;
  }
  if (tally.undefinedCount > 0) for (const key in metrics) metrics[key] = Number.NaN;
  return { metrics, classes, confusion };
}

function aucOf(
  { ranked = [], classCount }: Tally,
  index: number,
  support: number,
  total: number,
): number {
  const [positives, negatives] = [new Float64Array(support), new Float64Array(total - support)];
  let [positive, negative] = [0, 0];
  for (const { labels, scores } of ranked) {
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
