// `rank.js BATCH_SIZE STEPS` trains the example's CNN as one rank, and rank 0 prints a step's time.
import { loadDigits } from '@pkg/examples/mnist/data';
import { buildCnn, classify } from '@pkg/examples/mnist/model';
import { scratchDir } from '@pkg/harness';
import { arrayDataset, Runner, useBackend } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';

const WARM_UP = 20;

const [batchSize, steps] = process.argv.slice(2).map(Number);
await useBackend('tensorflow', { log() {} });
const model = buildCnn();
const times: number[] = [];
const { rank } = await new Runner({
  model,
  optimizer: tf.train.adam(),
  loss: (batch, { training }) => classify(model, batch, training),
  maxIters: WARM_UP + steps,
  workDir: scratchDir(),
  quiet: true,
  hooks: [{ afterTrainIter: () => void times.push(performance.now()) }],
}).run({ train: arrayDataset(loadDigits('train', 12_800), { batchSize, shuffle: true }) });
// As a string, since on the terminal that Open MPI gives a rank a number would be coloured.
if (rank === 0) console.log(String((times[times.length - 1] - times[WARM_UP - 1]) / steps));
