import { scratchDir } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { modelGraph } from '../../dist/hooks/model-graph.js';
import {
  ImageVisualizerHook,
  LoggerHook,
  TensorBoardHook,
  tensorBoard,
  withSeed,
} from '../../dist/index.js';
import {
  collectWarnings,
  logged,
  regression,
  regressionData,
  resumable,
  run,
  stepsOf,
  stopAt,
  weightsOf,
} from '../fixtures.ts';

class Doubler extends tf.layers.Layer {
  call(inputs) {
    return [inputs].flat()[0].mul(2);
  }
}

class Uncountable extends Doubler {
  countParams() {
    throw new Error('no count');
  }
}

const modelWith = (Layer) =>
  withSeed(1, () =>
    tf.sequential({
      layers: [tf.layers.dense({ inputShape: [3], units: 1 }), new Layer({ name: 'own' })],
    }),
  );

test('a layer with no className is drawn under the name of its class, and resumes', async () => {
  const warnings = collectWarnings();
  const options = () =>
    regression({ maxIters: 4, hooks: [new TensorBoardHook()] }, modelWith(Doubler));
  const { model, workDir } = await resumable(options)();
  expect(modelGraph(model).map(({ op }) => op)).toEqual(['InputLayer', 'Dense', 'Doubler']);
  expect(Object.values(await logged(workDir, 'graph'))).toHaveLength(1);
  const attempt = resumable(options);
  await attempt([stopAt(2)]);
  expect(weightsOf((await attempt()).model)).toEqual(weightsOf(model));
  expect(warnings).toEqual([]);
});

test('model.fit logs the graph of such a layer too', async () => {
  const [model, logDir] = [modelWith(Doubler), scratchDir()];
  model.compile({ optimizer: 'sgd', loss: 'meanSquaredError' });
  await model.fit(tf.ones([2, 3]), tf.ones([2, 1]), { verbose: 0, callbacks: tensorBoard(logDir) });
  expect(Object.values(await logged(logDir, 'graph'))).toHaveLength(1);
});

class Offline extends LoggerHook {
  async log() {
    throw new Error('offline');
  }
}

const eachIter = (work) => ({ afterTrainIter: (context) => tf.tidy(() => void work(context)) });

test.each([
  ['a graph that cannot be drawn', Uncountable, [], /no count/],
  ['a logger whose service is down', Doubler, [new Offline({ interval: 1 })], /offline/],
  [
    'a picture of the wrong shape',
    Doubler,
    [eachIter(({ visualizationBuffer }) => visualizationBuffer.add('bad', [tf.ones([2, 2, 7])]))],
    /TensorBoardHook could not log/,
  ],
  [
    'a picture that is missing',
    Doubler,
    [eachIter(({ logBuffer }) => logBuffer.setImage('bad', undefined))],
    /TensorBoardHook could not log/,
  ],
])('%s gives one warning, and the rest is logged', async (_, Layer, hooks, message) => {
  const warnings = collectWarnings();
  const options = { maxIters: 4, hooks: [new TensorBoardHook({ interval: 2 }), ...hooks] };
  const { workDir } = await run(regression(options, modelWith(Layer)), regressionData());
  expect(stepsOf((await logged(workDir))['loss/train'])).toEqual([2, 4]);
  expect(warnings).toEqual([expect.stringMatching(message)]);
});

test('once detections have been drawn, a batch that cannot be is only a warning', async () => {
  const warnings = collectWarnings();
  const images = tf.zeros([1, 8, 8, 3]);
  const select = ({ iter }) => ({ images, detections: iter === 2 ? [] : [[]] });
  const hooks = [new ImageVisualizerHook({ interval: 1, select })];
  const { workDir } = await run(regression({ maxIters: 3, hooks }), regressionData());
  expect(stepsOf((await logged(workDir, 'image')).image_0)).toEqual([1, 3]);
  expect(warnings).toEqual([expect.stringMatching(/training goes on: detections must be/)]);
});
