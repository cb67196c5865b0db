/**
 * The area under the ROC curve: the chance that a positive scores above a negative, with a tie
 * counting half. It sorts both arrays in place, and is NaN if either is empty.
 */
export function areaUnderRoc(positives: Float64Array, negatives: Float64Array): number {
  positives.sort();
  negatives.sort();
  let [below, notAbove, wins] = [0, 0, 0];
  for (const score of positives) {
    while (negatives[below] < score) below++;
    while (negatives[notAbove] <= score) notAbove++;
    wins += (below + notAbove) / 2;
  }
  return wins / (positives.length * negatives.length);
}
