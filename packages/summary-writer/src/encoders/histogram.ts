import type { Histogram } from '../../generated/events.js';
import type { Job, Numbers } from '../protocol/jobs.js';
import { CHUNK_LENGTH, type Floats, forEachChunk, statisticsOf } from './floats.js';
import { type Entry, metadata } from './wire.js';

// Computing a chunk's bucket indexes first and counting them afterwards is twice as fast as one
// loop.
const slots = new Int32Array(CHUNK_LENGTH);

export function encodeHistogram(job: Job<'histogram'>): Entry {
  const { values, buckets } = job.content;
  return { histo: toHistogram(values, buckets), metadata: metadata('histograms', job) };
}

function toHistogram(values: Numbers, wanted: number): Histogram.$Properties {
  const { min, max, sum, sumSquares } = statisticsOf(values);
  if (min > max) return { bucketLimit: [0], bucket: [0] };

  // Halving both ends keeps the width finite when the values span all of float64.
  const halfMin = min / 2;
  const halfWidth = max / 2 - halfMin;
  const isConstant = !Number.isFinite(wanted / halfWidth);
  const buckets = isConstant ? 1 : wanted;
  const scale = isConstant ? 0 : buckets / halfWidth;

  // After the buckets come a slot for the greatest value, and one for values that are not finite.
  const counts = new Uint32Array(buckets + 2);
  forEachChunk(values, (chunk) => {
    findSlots(chunk, { halfMin, scale, lastSlot: buckets + 1 });
    countSlots(chunk.length, counts);
  });
  counts[buckets - 1] += counts[buckets];

  const bucket = [...counts.subarray(0, buckets)];
  const bucketLimit = bucket.map((_, i) =>
    i === buckets - 1 ? max : 2 * (halfMin + (i + 1) / scale),
  );
  return {
    min,
    max,
    num: values.length - counts[buckets + 1],
    sum,
    sumSquares,
    bucketLimit,
    bucket,
  };
}

function findSlots(chunk: Floats, { halfMin, scale, lastSlot }: Record<string, number>): void {
  for (let i = 0; i < chunk.length; i++) {
    const slot = Math.abs((chunk[i] * 0.5 - halfMin) * scale);
    // Unlike Math.min, this sends NaN to the last slot too.
    slots[i] = slot < lastSlot ? slot : lastSlot;
  }
}

function countSlots(length: number, counts: Uint32Array): void {
  for (let i = 0; i < length; i++) counts[slots[i]]++;
}
