import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import { SummaryWriter } from '@pkg/summary-writer';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { TensorBoardHook, tensorBoard } from '../../dist/index.js';
import { counting, linear, logged, noisyModel, run, stepsOf } from '../fixtures.ts';

const train = counting(2, { batchSize: 1 });

test('an earlier runner of this process is an earlier run, and the user’s own writer is not', async () => {
  const workDir = scratchDir();
  const own = new SummaryWriter({ logDir: workDir });
  own.scalar('mine', 1, 0);
  await own.flush();
  for (const subRun of ['', 'run-2']) {
    const hooks = [{}, { logDir: 'board' }].map(
      (options) => new TensorBoardHook({ include: ['loss'], ...options }),
    );
    expect((await run(linear({ maxIters: 2, workDir, hooks }), { train })).subRun).toBe(subRun);
  }
  await own.close();
  expect(Object.keys(await logged(workDir)).sort()).toEqual([
    'board/run-2:loss/train',
    'board:loss/train',
    'loss/train',
    'mine',
    'run-2:loss/train',
  ]);
});

test('a second model.fit logs beside the first, unless it goes on from initialEpoch', async () => {
  const [model, logDir] = [noisyModel(), scratchDir()];
  model.compile({ optimizer: 'sgd', loss: 'meanSquaredError' });
  for (const initialEpoch of [0, 0, 2]) {
    const options = { initialEpoch, epochs: initialEpoch + 2, callbacks: tensorBoard(logDir) };
    await model.fit(tf.ones([2, 3]), tf.ones([2, 1]), { ...options, verbose: 0 });
  }
  const curves = Object.entries(await logged(logDir));
  expect(Object.fromEntries(curves.map(([tag, points]) => [tag, stepsOf(points)]))).toEqual({
    'train:epoch_loss': [1, 2],
    'run-2/train:epoch_loss': [1, 2, 3, 4],
  });
});

test('resume leaves the curves of a run whose checkpoints were deleted', async () => {
  const workDir = scratchDir();
  const start = () => run(linear({ maxIters: 2, workDir, resume: true }), { train });
  await start();
  rmSync(join(workDir, 'checkpoints'), { recursive: true });
  expect(await start()).toMatchObject({ subRun: 'run-2', purgeStep: undefined });
});
