import { integer } from '@pkg/shared/options';
import * as v from 'valibot';
import type { Contents } from '../protocol/jobs.js';
import { toNdArray } from './arrays.js';
import { type Checked, type LogOptions, optionsReader } from './options.js';

/** The options of `writer.histogram()`. */
export interface HistogramOptions extends LogOptions {
  /** How many equal buckets lie between the least and the greatest value. The default is 30. */
  buckets?: number;
}

const readOptions = optionsReader({ buckets: v.optional(integer(1, 10_000), 30) });

export function checkHistogram(values: unknown, given: unknown): Checked<Contents['histogram']> {
  const options = readOptions(given);
  return {
    options,
    content: { values: toNdArray('the values', values).data, buckets: options.buckets },
  };
}
