import { runNode, scratchDir } from '@pkg/harness';
import { expect, test } from 'vitest';

test('tensors and the heap stay flat over 100,000 steps', async () => {
  const source = `
    import * as tf from '@tensorflow/tfjs';
    import { arrayDataset, CheckpointHook, Runner, TensorBoardHook } from '@pkg/trainer';
    const w = tf.variable(tf.scalar(1));
    const data = arrayDataset({ x: { data: new Float32Array(500), shape: [500] } }, { batchSize: 1, shuffle: true });
    const samples = [];
    const beforeTrainIter = ({ iter }) => {
      if (iter % 20_000 !== 19_990) return;
      gc();
      samples.push([tf.memory().numTensors, process.memoryUsage().heapUsed]);
    };
    await new Runner({
      variables: [w],
      optimizer: tf.train.sgd(0.1),
      loss: () => ({ loss: w.neg() }),
      maxIters: 100_000,
      valEveryEpochs: 20,
      workDir: ${JSON.stringify(scratchDir())},
      quiet: true,
      hooks: [new TensorBoardHook({ interval: 1 }), new CheckpointHook({ everyIters: 5000 }), { beforeTrainIter }],
    }).run({ train: data, val: data });
    console.log(JSON.stringify(samples));`;
  const { stdout } = await runNode(['--expose-gc', '--input-type=module', '--eval', source]);
  const samples = JSON.parse(stdout);
  expect(samples).toHaveLength(5);
  expect(new Set(samples.map(([tensors]) => tensors)).size).toBe(1);
  // Under 25 bytes a step, which is less than any object.
  expect(samples[4][1] - samples[0][1]).toBeLessThan(80_000 * 25);
});
