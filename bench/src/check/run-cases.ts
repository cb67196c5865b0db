// `run-cases.js BACKEND [PATTERN] [SHARD SHARDS]` runs cases on one backend, and prints a `Report`.
import { messageOf } from '@pkg/shared/errors';
import { type BackendName, useBackend } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import seedrandom from 'seedrandom';
import { ARITHMETIC } from './cases/arithmetic.js';
import { ARRAYS } from './cases/arrays.js';
import { type Case, merge } from './cases/case.js';
import { IMAGES } from './cases/images.js';
import { LAYERS } from './cases/layers.js';
import { STEPS } from './cases/steps.js';
import { TRAINING } from './cases/training.js';

/** A tensor's type and shape, and its elements as text, since JSON has no NaN. */
export interface Result {
  spec: string;
  values: string;
}

export type Outcome = { results: Result[] } | { error: string };

export interface Report {
  /** The line in which `useBackend` named the backend. */
  backend: string;
  device: 'gpu' | 'cpu';
  outcomes: Record<string, Outcome>;
}

async function outcomeOf(name: string, run: Case): Promise<Outcome> {
  Math.random = seedrandom(name);
  try {
    const results = (await run()).map(async (tensor) => ({
      spec: `${tensor.dtype} [${tensor.shape}]`,
      values: (await tensor.data()).join(),
    }));
    return { results: await Promise.all(results) };
  } catch (error) {
    return { error: messageOf(error).split('\n')[0] };
  }
}

const [name, pattern = '', shard = '0', shards = '1'] = process.argv.slice(2);
const lines: string[] = [];
const log = (line: string): void => void lines.push(line);
const { device } = await useBackend(name as BackendName, { tf32: false, cacheDir: false, log });
const report: Report = { backend: lines[0], device, outcomes: {} };
const cases = Object.entries(merge([ARITHMETIC, ARRAYS, IMAGES, LAYERS, TRAINING, STEPS]))
  .filter(([title]) => new RegExp(pattern).test(title))
  .filter((_, index) => index % Number(shards) === Number(shard));
for (const [title, run] of cases) {
  report.outcomes[title] = await outcomeOf(title, run);
  tf.disposeVariables();
}
console.log(JSON.stringify(report));
