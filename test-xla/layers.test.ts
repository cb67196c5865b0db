import { useBackend } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { describe, test } from 'vitest';
import { CASES } from '../test/corrections/layer-cases.js';
import {
  assertClose,
  assertSlopes,
  build,
  differentiate,
  forwardOf,
  plain,
} from '../test/corrections/layer-sweep.js';
import { testTraining } from '../test/corrections/layer-training.js';
import { descend, OPTIMIZERS } from '../test/corrections/optimizer-cases.js';
import './quick-compiles.js';

await useBackend('wasm', { log() {} });
await import('./support.js');

/** What `work` gives on WASM, whose results are checked against differences and PyTorch. */
async function onWasm(work) {
  await tf.setBackend('wasm');
  try {
    return work();
  } finally {
    await tf.setBackend('xla');
  }
}

test.each(CASES.map((each) => [each.name, each]))('%s has the right gradients', async (_, each) => {
  const measure = () => Object.values(differentiate(forwardOf(each, build(each)))).flat();
  if (!each.isRandom) return assertClose(measure(), await onWasm(measure));
  // XLA draws other random numbers.
  const subject = forwardOf(each, build(each));
  assertSlopes(subject, differentiate(subject).gradients);
});

test.each(Object.keys(OPTIMIZERS))('%s takes the same steps', async (name) => {
  const measure = () => [plain(descend(OPTIMIZERS[name].make()))];
  assertClose(measure(), await onWasm(measure), 2e-5);
});

describe('in a run', testTraining);
