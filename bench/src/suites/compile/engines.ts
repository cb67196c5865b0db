import { scratchDir } from '@pkg/harness';
import { arrayDataset, Runner, TensorBoardHook, useBackend } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { loadNativePackage } from '../../../../packages/trainer/dist/backend/native/load-package.js';
import type { randomData } from './models.js';

export const BATCH_SIZE = 64;
const FOR_EVER = 1_000_000;

/** A way to train. Each takes a process of its own, because `useBackend` changes the kernels. */
export interface Engine {
  load(): unknown;
  /** Trains with Adam on shuffled batches, until `afterStep` returns true. */
  train(
    model: tf.LayersModel,
    data: ReturnType<typeof randomData>,
    afterStep: () => boolean,
  ): Promise<unknown>;
}

const fit: Engine = {
  load: loadNativePackage,
  train(model, { x, y }, afterStep) {
    model.compile({ optimizer: tf.train.adam(), loss: tf.losses.softmaxCrossEntropy });
    const onBatchEnd = (): void => {
      model.stopTraining = afterStep();
    };
    return model.fit(tf.tensor(x.data, x.shape), tf.tensor(y.data, y.shape), {
      batchSize: BATCH_SIZE,
      epochs: FOR_EVER,
      verbose: 0,
      callbacks: { onBatchEnd },
    });
  },
};

/** The whole runner, which unlike `fit` here also keeps text logs and TensorBoard events. */
function runner(compile: boolean): Engine {
  return {
    load: () => useBackend('tensorflow'),
    train: (model, data, afterStep) =>
      new Runner({
        model,
        optimizer: tf.train.adam(),
        loss: ({ x, y }, { training }) => ({
          loss: tf.losses.softmaxCrossEntropy(y, model.apply(x, { training }) as tf.Tensor),
        }),
        compile,
        maxEpochs: FOR_EVER,
        workDir: scratchDir(),
        quiet: true,
        hooks: [
          new TensorBoardHook(),
          { afterTrainIter: (context) => afterStep() && context.stop('measured') },
        ],
      }).run({ train: arrayDataset(data, { batchSize: BATCH_SIZE, shuffle: true }) }),
  };
}

export const ENGINES: Record<string, Engine> = {
  'model.fit': fit,
  'Runner, eager': runner(false),
  Runner: runner(true),
};
