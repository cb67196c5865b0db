// Counts a classifier's predictions, as plain data that ranks can exchange.
import { SidelogError } from '@pkg/shared/errors';
import type { Shaped } from '../detection/head-outputs.js';

/** One batch of a classifier's scores, and its labels. */
export interface Answers {
  /**
   * [..., classes]. With two classes it may instead be one score for each sample: that of class 1.
   */
  scores: Shaped;
  areLogits: boolean;
  /** Class numbers, of which negative ones are ignored, or one-hot rows, which may be smoothed. */
  labels: Shaped;
}

/** The counts over some batches. */
export interface Tally {
  classCount: number;
  /** The sparse confusion matrix: counts by true class × classCount + predicted class. */
  pairs: Map<number, number>;
  /** How often the true class had the best score (at 0), the second best (at 1), and so on. */
  rankCounts: Float64Array;
  /** The samples that had NaN among their scores. */
  nanCount: number;
  /** Each batch's labels and scores, if they are kept for the AUC. Logits become log odds. */
  aucBatches: { labels: Int32Array; scores: Float64Array }[] | undefined;
}

/** Smoothed labels add up to 1, give or take their rounding. */
const MAX_ROW_SUM = 1.1;

export function classCountOf({ scores, labels }: Answers): number {
  return scores.data.length === labels.data.length && !isOneHot(scores, labels)
    ? 2
    : (scores.shape.at(-1) ?? 1);
}

export function emptyTally(classCount: number, keepsScores: boolean): Tally {
  const rankCounts = new Float64Array(classCount);
  const aucBatches = keepsScores ? [] : undefined;
  return { classCount, pairs: new Map(), rankCounts, nanCount: 0, aucBatches };
}

export function addAnswers(tally: Tally, answers: Answers): void {
  const { classCount, pairs, rankCounts } = tally;
  if (classCountOf(answers) !== classCount) {
    throw refuse(
      `the scores are [${answers.scores.shape}], and earlier ones had ${classCount} classes`,
    );
  }
  const labels = labelsOf(answers, classCount);
  const isSingle = answers.scores.data.length === labels.length;
  const scores = isSingle ? bothClasses(answers) : answers.scores.data;
  for (const [sample, label] of labels.entries()) {
    if (label < 0) continue;
    const start = sample * classCount;
    const own = scores[start + label];
    let [predicted, rank, hasNan] = [0, 0, false];
    // In a tie the lower class number wins, as with `argMax`.
    for (let index = 0; index < classCount; index++) {
      const score = scores[start + index];
      if (score > scores[start + predicted]) predicted = index;
      if (score > own || (score === own && index < label)) rank++;
      if (Number.isNaN(score)) hasNan = true;
    }
    if (hasNan) tally.nanCount++;
    rankCounts[rank]++;
    const pair = label * classCount + predicted;
    pairs.set(pair, (pairs.get(pair) ?? 0) + 1);
  }
  tally.aucBatches?.push({
    labels,
    scores: answers.areLogits ? logOdds(scores, classCount) : Float64Array.from(scores),
  });
}

/** The tallies of several ranks as one. */
export function mergeTallies(tallies: Tally[]): Tally {
  const merged = emptyTally(tallies[0].classCount, tallies[0].aucBatches !== undefined);
  for (const { pairs, rankCounts, nanCount, aucBatches = [] } of tallies) {
    for (const [pair, count] of pairs)
      merged.pairs.set(pair, (merged.pairs.get(pair) ?? 0) + count);
    for (const [rank, count] of rankCounts.entries()) merged.rankCounts[rank] += count;
    merged.nanCount += nanCount;
    merged.aucBatches = merged.aucBatches?.concat(aucBatches);
  }
  return merged;
}

/** Labels with the same shape as the scores are one-hot, unless there is one score per sample. */
function isOneHot(scores: Shaped, labels: Shaped): boolean {
  const { shape } = scores;
  return shape.length > 1 && shape[shape.length - 1] > 1 && `${shape}` === `${labels.shape}`;
}

function labelsOf({ scores, labels }: Answers, classCount: number): Int32Array {
  const { data } = labels;
  if (isOneHot(scores, labels)) {
    return Int32Array.from({ length: data.length / classCount }, (_, sample) => {
      const start = sample * classCount;
      let [best, sum] = [0, 0];
      for (let index = 0; index < classCount; index++) {
        sum += data[start + index];
        if (data[start + index] > data[start + best]) best = index;
      }
      if (sum > MAX_ROW_SUM)
        throw refuse(`a row of labels adds up to ${sum}, but a sample has one class`);
      // A row of zeros is what `oneHot` makes of a label below 0.
      return sum > 0 ? best : -1;
    });
  }
  if (data.length !== scores.data.length && data.length * classCount !== scores.data.length)
    throw refuse(
      `the labels are [${labels.shape}], which does not fit the scores [${scores.shape}]`,
    );
  return Int32Array.from(data, (label) => {
    if (Number.isInteger(label) && label < classCount) return label;
    throw refuse(`a label is ${label}, and the scores have the classes 0 to ${classCount - 1}`);
  });
}

/** Expands a binary classifier's score for class 1 into scores for both classes. */
function bothClasses({ scores: { data }, areLogits }: Answers): Float64Array {
  return Float64Array.from({ length: 2 * data.length }, (_, index) => {
    const second = data[index >> 1];
    if (index % 2 === 1) return second;
    return areLogits ? 0 : 1 - second;
  });
}

/** Log odds order samples as softmax does, but stay distinct where softmax would round to 1. */
function logOdds(logits: ArrayLike<number>, classCount: number): Float64Array {
  const odds = new Float64Array(logits.length);
  for (let start = 0; start < odds.length; start += classCount) {
    const end = start + classCount;
    let best = start;
    for (let at = start; at < end; at++) if (logits[at] > logits[best]) best = at;
    let rest = 0;
    for (let at = start; at < end; at++) {
      odds[at] = at === best ? 0 : Math.exp(logits[at] - logits[best]);
      rest += odds[at];
    }
    for (let at = start; at < end; at++) {
      const others = odds[at] === 1 || at === best ? rest : 1 + rest - odds[at];
      odds[at] = logits[at] - logits[best] - Math.log(others);
    }
  }
  return odds;
}

function refuse(fault: string): SidelogError {
  return new SidelogError('ERR_INVALID_SHAPE', `ClassificationHook: ${fault}`);
}
