import * as tf from '@tensorflow/tfjs';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { compareWithCpu } from '../../dist/cli/trial.js';
import { useBackend } from '../../dist/use-backend.js';

beforeEach(() => useBackend('wasm', { log() {} }));

test('a backend that trains as the CPU does passes', async () => {
  await expect(compareWithCpu()).resolves.toBeUndefined();
});

test.each([
  ['Conv2D', 1.1, 'the loss'],
  ['Relu', Number.NaN, 'the loss'],
  ['Conv2DBackpropInput', 1.1, 'the gradient of the first filter'],
  ['Conv2DBackpropFilter', 0, 'the gradient of the first filter'],
  ['Sqrt', 1.1, 'the update of the first filter'],
])('one whose %s is off by a factor of %d fails', async (kernelName, factor, what) => {
  const config = tf.getKernel(kernelName, 'wasm');
  const { kernelFunc } = config;
  onTestFinished(() => {
    config.kernelFunc = kernelFunc;
  });
  config.kernelFunc = (call) =>
    tf.mul(tf.engine().makeTensorFromTensorInfo(kernelFunc(call)), factor);
  await expect(compareWithCpu()).rejects.toThrow(`wasm computes wrongly: ${what} is `);
});
