import { integer, parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import type { Contents, Numbers } from '../protocol/jobs.js';
import { type ArrayInput, toNdArray } from './arrays.js';
import { invalid } from './checks.js';
import { type Checked, type LogOptions, optionsReader } from './options.js';

/** The answers of a binary classifier, one for each sample. */
export interface PrCurveInput {
  /** Above zero or `true` where the sample is a positive. */
  labels: ArrayInput;
  /** The predicted probability of a positive, from 0 to 1. NaN leaves the sample out. */
  predictions: ArrayInput;
  /** How much each sample counts. The default is 1. */
  weights?: ArrayInput;
  /** Positives that got no prediction at all, such as objects that a detector missed. */
  missed?: number;
}

/** The options of `writer.prCurve()`. */
export interface PrCurveOptions extends LogOptions {
  /** How many evenly spaced thresholds make the curve. The default is 201. */
  thresholds?: number;
}

// A softmax may overshoot by rounding.
const SLACK = 1e-4;

const readOptions = optionsReader({ thresholds: v.optional(integer(2, 10_000), 201) });
const inputSchema = v.strictObject({
  labels: v.unknown(),
  predictions: v.unknown(),
  weights: v.optional(v.unknown()),
  missed: v.optional(v.pipe(v.number(), v.minValue(0)), 0),
});

export function checkPrCurve(input: unknown, given: unknown): Checked<Contents['prCurve']> {
  const options = readOptions(given);
  const parts = parseOptions('bad input', inputSchema, input);
  const predictions = toNdArray('the predictions', parts.predictions).data;
  for (let i = 0; i < predictions.length; i++) {
    if (predictions[i] < -SLACK || predictions[i] > 1 + SLACK) {
      throw invalid(`prediction ${i}`, 'a probability from 0 to 1', predictions[i]);
    }
  }

  function oneEach(what: string, values: unknown): Numbers {
    const { data } = toNdArray(what, values);
    if (data.length !== predictions.length) {
      throw invalid(
        `the number of ${what}`,
        `${predictions.length}, one for each prediction`,
        data.length,
      );
    }
    return data;
  }

  const labels = oneEach('labels', parts.labels);
  const weights = parts.weights === undefined ? undefined : oneEach('weights', parts.weights);
  const { thresholds } = options;
  return { options, content: { labels, predictions, weights, missed: parts.missed, thresholds } };
}
