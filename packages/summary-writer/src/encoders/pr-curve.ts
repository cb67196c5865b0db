import { PrCurveContent } from '../../generated/events.js';
import type { Job } from '../protocol/jobs.js';
import { type Entry, metadata, numberTensor } from './wire.js';

/** The smallest denominator, which avoids dividing by zero. */
const EPSILON = 1e-7;

export function encodePrCurve(job: Job<'prCurve'>): Entry {
  const { labels, predictions, weights, missed, thresholds } = job.content;
  // Negatives and positives alternate, so that no branch depends on the label.
  const counts = new Float64Array(2 * thresholds);
  for (let i = 0; i < predictions.length; i++) {
    if (Number.isNaN(predictions[i])) continue;
    const bucket = (predictions[i] * (thresholds - 1)) | 0;
    counts[2 * bucket + Number(labels[i] > 0)] += weights ? weights[i] : 1;
  }
  // From counts in a bucket to counts at or above its threshold.
  for (let i = counts.length - 3; i >= 0; i--) counts[i] += counts[i + 2];

  const negatives = counts[0];
  const positives = counts[1] + missed;
  const table = new Float32Array(6 * thresholds);
  for (let t = 0; t < thresholds; t++) {
    const [fp, tp] = [counts[2 * t], counts[2 * t + 1]];
    const precision = tp / Math.max(EPSILON, tp + fp);
    const recall = tp / Math.max(EPSILON, positives);
    [tp, fp, negatives - fp, positives - tp, precision, recall].forEach((value, row) => {
      table[row * thresholds + t] = value;
    });
  }
  const content = PrCurveContent.encode({ numThresholds: thresholds }).finish();
  return {
    tensor: numberTensor(table, [6, thresholds]),
    metadata: metadata('pr_curves', job, content),
  };
}
