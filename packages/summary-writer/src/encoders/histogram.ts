import type { Histogram } from '../../generated/events.js';
import type { Job, Numbers } from '../protocol/jobs.js';
import { finiteExtent } from './extent.js';
import { type Entry, metadata } from './wire.js';

export function encodeHistogram(job: Job<'histogram'>): Entry {
  const { values, buckets } = job.content;
  return { histo: countValues(values, buckets), metadata: metadata('histograms', job) };
}

function countValues(values: Numbers, wanted: number): Histogram.$Properties {
  const { min, max } = finiteExtent(values);
  if (min > max) return { bucketLimit: [0], bucket: [0] };

  // Halves keep the width finite when the values span all of float64.
  const halfMin = min / 2;
  const halfWidth = max / 2 - halfMin;
  const isConstant = !Number.isFinite(wanted / halfWidth);
  const buckets = isConstant ? 1 : wanted;
  const scale = isConstant ? 0 : buckets / halfWidth;

  // The greatest value lands one past the last bucket, which saves a comparison for each value.
  const counts = new Uint32Array(buckets + 1);
  let sum = 0;
  let sumSquares = 0;
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (!Number.isFinite(value)) continue;
    counts[((value * 0.5 - halfMin) * scale) | 0]++;
    sum += value;
    sumSquares += value * value;
  }
  counts[buckets - 1] += counts[buckets];

  const bucket = [...counts.subarray(0, buckets)];
  const bucketLimit = bucket.map((_, i) =>
    i === buckets - 1 ? max : 2 * (halfMin + (i + 1) / scale),
  );
  const num = bucket.reduce((total, count) => total + count);
  return { min, max, num, sum, sumSquares, bucketLimit, bucket };
}
