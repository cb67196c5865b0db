import { hasConda, runScript, scratchDir } from '@pkg/harness';
import { describe, expect, test } from 'vitest';

const MODELS = new URL('../../bench/dist/suites/compile/models.js', import.meta.url);

/** Trains in a new process to iteration 18, or `stopAt`. An epoch is three batches and a short one. */
async function train(name, options, stopAt?) {
  const { code, stdout, stderr } = await runScript(`
    import { createHash } from 'node:crypto';
    import { arrayDataset, CosineLrHook, Runner, useBackend, withSeed } from '@pkg/trainer';
    import * as tf from '@tensorflow/tfjs';
    import { randomData, WORKLOADS } from '${MODELS}';

    await useBackend('tensorflow', { log() {} });
    const workload = WORKLOADS.${name};
    const model = withSeed(1, workload.build);
    const data = withSeed(2, () => randomData(workload, 3 * 16 + 5));
    const losses = [];
    let graphs;
    const watch = {
      afterTrainIter(context) {
        losses.push(context.outputs.loss.arraySync());
        graphs = tf.backend().getNumOfSavedModels();
        if (context.iter === ${stopAt}) context.stop('paused');
      },
    };
    await new Runner({
      model,
      optimizer: tf.train.adam(0.01),
      loss: ({ x, y }, { training }) => ({ loss: tf.losses.softmaxCrossEntropy(y, model.apply(x, { training })) }),
      clipNorm: 1,
      weightDecay: 0.01,
      maxIters: 18,
      seed: 3,
      quiet: true,
      resume: true,
      hooks: [new CosineLrHook({ warmupIters: 4 }), watch],
      ...${JSON.stringify({ workDir: scratchDir(), ...options })},
    }).run({ train: arrayDataset(data, { batchSize: 16, shuffle: true }) });

    const hash = createHash('sha256');
    for (const weight of model.getWeights()) hash.update(weight.dataSync());
    console.log(JSON.stringify({ losses, graphs, weights: hash.digest('hex') }));`);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}

test.runIf(hasConda())('signals, as from a profiler, do no harm to matrix products', async () => {
  const { code, stderr } = await runScript(`
    import { Session } from 'node:inspector/promises';
    import { useBackend } from '@pkg/trainer';
    import * as tf from '@tensorflow/tfjs';

    await useBackend('tensorflow', { log() {} });
    const profiler = new Session();
    profiler.connect();
    await profiler.post('Profiler.enable');
    await profiler.post('Profiler.setSamplingInterval', { interval: 50 });
    await profiler.post('Profiler.start');
    const [x, w] = [tf.randomNormal([64, 640]), tf.randomNormal([640, 256])];
    const gradient = tf.grads((a, b) => a.matMul(b).square().sum());
    for (let step = 0; step < 500; step++) tf.tidy(() => void gradient([x, w])[1].dataSync());`);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
});

describe.runIf(hasConda())(
  'a compiled run is the eager one to rounding, and a resumed one in every bit',
  () => {
    test.each(['mlp', 'cnn', 'resnet', 'lstm', 'attention'])('%s', async (name) => {
      const eager = await train(name, { compile: false });
      expect(eager.graphs).toBe(0);
      expect(new Set(eager.losses.filter(Number.isFinite)).size).toBe(18);

      // One graph for the whole batches and one for the short one.
      const compiled = await train(name, {});
      expect(compiled).toMatchObject({
        losses: eager.losses.map((loss) => expect.closeTo(loss, 3)),
        graphs: 2,
      });

      const workDir = scratchDir();
      const before = await train(name, { workDir }, 9);
      const after = await train(name, { workDir });
      expect(before.losses).toHaveLength(9);
      expect([...before.losses, ...after.losses]).toEqual(compiled.losses);
      expect(after.weights).toBe(compiled.weights);
    });
  },
);
