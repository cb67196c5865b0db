// Only type-checked, by types.test.ts.
import {
  arrayDataset,
  ClassificationHook,
  CocoHook,
  type ImageBatch,
  imageFolder,
  Runner,
  TensorBoardHook,
} from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';

declare const model: tf.LayersModel;
declare const column: tf.Tensor;
const common = { model, optimizer: tf.train.adam(), maxIters: 1 };

const runner = new Runner({
  ...common,
  loss: ({ image }: { image: tf.Tensor }, { training }) => ({
    loss: image.mean(),
    count: Number(training),
  }),
  hooks: [
    new TensorBoardHook(),
    { type: 'TimerHook' },
    {
      afterTrainIter({ batch, outputs }) {
        batch.image satisfies tf.Tensor;
        outputs.count satisfies number;
        // @ts-expect-error The batch has no such key.
        batch.label;
        // @ts-expect-error The step returns no such key.
        outputs.accuracy;
      },
    },
  ],
});
await runner.run({
  train: arrayDataset({ image: column }, { batchSize: 1 }),
  val: [{ image: column }],
});
// @ts-expect-error The data is not what the step takes.
await runner.run({ train: arrayDataset({ x: column }, { batchSize: 1 }) });

await new Runner({
  ...common,
  trainStep: ({ x }) => ({ mean: x.mean(), note: 'text' }),
  hooks: [{ afterTrainIter: ({ outputs }) => outputs.note satisfies string }],
}).run({ train: tf.data.array([{ x: 1 }]).batch(1) });

new Runner({ ...common, trainStep() {} });
// @ts-expect-error A loss function must return a loss.
new Runner({ ...common, loss: ({ x }) => ({ error: x }) });

const evaluator = new Runner({
  model,
  loss: ({ x }: ImageBatch) => ({ loss: x.mean() }),
  hooks: [new ClassificationHook(), new CocoHook()],
});
const folder = await imageFolder('photos', { size: [224, 224], batchSize: 8 });
(await evaluator.evaluate({ folder })).loss satisfies number;
(await evaluator.predict(folder)) satisfies tf.Tensor;
(await evaluator.predict(folder, ({ y }) => ({ y }))).y satisfies tf.Tensor1D;
