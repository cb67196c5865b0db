import { scratchDir } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { tensorBoard } from '../../dist/index.js';
import { logged, noisyModel, range, stepsOf } from '../fixtures.ts';

const [x, y] = [tf.ones([6, 3]), tf.ones([6, 1])];

function compiledModel() {
  const model = noisyModel();
  model.compile({ optimizer: 'sgd', loss: 'meanSquaredError' });
  return model;
}

const onTensors = (options) => compiledModel().fit(x, y, { batchSize: 2, ...options });
const afterPlainObject = ({ callbacks, ...options }) =>
  onTensors({ ...options, callbacks: [{ onEpochEnd() {} }, callbacks] });

function onDataset(options) {
  function* batches() {
    for (const _ of range(3)) yield { xs: x.clone(), ys: y.clone() };
  }
  return compiledModel().fitDataset(tf.data.generator(batches), options);
}

/** Fits once for each set of options, each time with a new callback, and gives the logged steps. */
async function stepsAfter(fit, fits, run = 'train') {
  const logDir = scratchDir();
  for (const options of fits)
    await fit({ verbose: 0, callbacks: tensorBoard(logDir, { updateFreq: 'batch' }), ...options });
  const scalars = await logged(logDir);
  return ['batch', 'epoch'].map((kind) => stepsOf(scalars[`${run}:${kind}_loss`]));
}

test.each([
  ['fit', onTensors],
  ['fit with a plain object first', afterPlainObject],
  ['fitDataset with no known length', onDataset],
])('under initialEpoch, the steps of %s go on', async (_, fit) => {
  const fits = [{ epochs: 2 }, { initialEpoch: 2, epochs: 3 }, { initialEpoch: 3, epochs: 4 }];
  expect(await stepsAfter(fit, fits)).toEqual([range(12, 1), range(4, 1)]);
});

test('they go on without a gap or an overlap under another batch size', async () => {
  const fits = [{ epochs: 2 }, { initialEpoch: 2, epochs: 3, batchSize: 3 }];
  expect(await stepsAfter(onTensors, fits)).toEqual([range(8, 1), range(3, 1)]);
});

test('going back to an earlier epoch repeats only the steps after it', async () => {
  const [batches] = await stepsAfter(onTensors, [{ epochs: 3 }, { initialEpoch: 2, epochs: 3 }]);
  expect(batches).toEqual([...range(9, 1), 7, 8, 9]);
});

test('with no earlier log, they start where the earlier epochs would have ended', async () => {
  expect(await stepsAfter(onTensors, [{ initialEpoch: 2, epochs: 3 }])).toEqual([[7, 8, 9], [3]]);
});

test('they go on in the newest run of the directory', async () => {
  const fits = [{ epochs: 3 }, { epochs: 1, batchSize: 3 }, { initialEpoch: 1, epochs: 2 }];
  expect(await stepsAfter(onTensors, fits, 'run-2/train')).toEqual([range(5, 1), [1, 2]]);
});
