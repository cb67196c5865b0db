import { existsSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { hasConda, runScript, scratchDir } from '@pkg/harness';
import { readEvents } from '@pkg/summary-writer';
import { describe, expect, test } from 'vitest';
import { nvidiaSmi, pathWith } from './stand-ins.ts';

/** SwiftShader's driver file: where `VK_ICD_FILENAMES` says, or with the Chromium on the PATH. */
function findSoftwareDriver() {
  if (process.env.VK_ICD_FILENAMES) return process.env.VK_ICD_FILENAMES;
  const found = process.env.PATH.split(delimiter)
    .map((directory) => join(directory, 'chromium'))
    .filter(existsSync)
    .map((program) => dirname(realpathSync(program)))
    // Debian's `chromium` is a script, and the browser is in `../lib/chromium`.
    .flatMap((directory) => [directory, join(directory, '../lib/chromium')])
    .map((directory) => join(directory, 'vk_swiftshader_icd.json'))
    .find(existsSync);
  if (found) return found;
  const reason = 'chromium is not on the PATH, and VK_ICD_FILENAMES is not set';
  if (process.env.CI === 'true') throw new Error(`Cannot run the WebGPU tests: ${reason}`);
  console.warn(`Skipping the WebGPU tests: ${reason}`);
  return undefined;
}

const driver = findSoftwareDriver();

/** Runs a script, which must end by itself and print nothing but JSON. */
async function run(source, more = {}) {
  // Chromium brings a Vulkan loader too.
  const libraries = [dirname(driver), process.env.LD_LIBRARY_PATH].filter(Boolean).join(delimiter);
  const env = { ...process.env, VK_ICD_FILENAMES: driver, LD_LIBRARY_PATH: libraries, ...more };
  const { code, stdout, stderr } = await runScript(source, { env });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}

const train = (backend, workDir, stopAt?) =>
  run(`
    import * as trainer from '@pkg/trainer';
    import * as tf from '@tensorflow/tfjs';

    await trainer.useBackend('${backend}', { log() {} });
    // Otherwise tensors this small would be worked on, and could be read, in JavaScript.
    if ('${backend}' === 'webgpu') tf.env().set('WEBGPU_CPU_FORWARD', false);

    const model = trainer.withSeed(1, () => tf.sequential({ layers: [
      tf.layers.conv2d({ inputShape: [6, 6, 1], filters: 2, kernelSize: 3, activation: 'relu' }),
      tf.layers.maxPooling2d({ poolSize: 2 }),
      tf.layers.flatten(),
      tf.layers.dense({ units: 2 }),
    ] }));
    const data = trainer.arrayDataset({
      x: { data: Float32Array.from({ length: 12 * 36 }, (_, i) => Math.sin(i * i)), shape: [12, 6, 6, 1] },
      y: { data: Float32Array.from({ length: 24 }, (_, i) => +(i % 4 === 0 || i % 4 === 3)), shape: [12, 2] },
    }, { batchSize: 4 });

    const { valMetrics } = await new trainer.Runner({
      model,
      optimizer: tf.train.adam(0.01),
      loss: ({ x, y }, { training }) => ({ loss: tf.losses.softmaxCrossEntropy(y, model.apply(x, { training })) }),
      clipNorm: 1,
      maxIters: 6,
      workDir: ${JSON.stringify(workDir)},
      resume: true,
      seed: 1,
      quiet: true,
      hooks: [
        new trainer.CosineLrHook(),
        new trainer.EmaHook(),
        new trainer.EarlyStoppingHook({ monitor: 'loss' }),
        new trainer.TextLoggerHook({ interval: 1 }),
        new trainer.TensorBoardHook({ interval: 1, weightsInterval: 2, gradientsInterval: 2 }),
        new trainer.CheckpointHook({ everyIters: 2, monitor: 'loss' }),
        { afterTrainIter: (context) => context.iter === ${stopAt} && context.stop('paused') },
      ],
    }).run({ train: data, val: data });
    const weights = await Promise.all(model.getWeights().map((weight) => weight.data()));
    console.log(JSON.stringify([valMetrics.loss, ...weights.flatMap((each) => [...each])]));`);

async function logged(workDir) {
  const events = [];
  for await (const { tag, step, kind, value } of readEvents(workDir)) {
    if (kind === 'histogram') events.push({ kind, step });
    if (tag.startsWith('loss/')) events.push({ tag, step, value });
  }
  return events;
}

const ON_WEBGPU = `
  import { useBackend } from '@pkg/trainer';
  import * as tf from '@tensorflow/tfjs';
  await useBackend('webgpu', { log() {} });
  tf.env().set('WEBGPU_CPU_FORWARD', false);`;

/** Makes the software adapter pass for an NVIDIA card, on a machine that has its device files. */
const AS_HARDWARE = `
  import fs from 'node:fs';
  import { syncBuiltinESMExports } from 'node:module';
  import { globals } from 'webgpu';
  const { existsSync } = fs;
  fs.existsSync = (path) => path === '/dev/dri' || existsSync(path);
  syncBuiltinESMExports();
  const { requestAdapter } = globals.GPU.prototype;
  globals.GPU.prototype.requestAdapter = async function (options) {
    const info = { vendor: 'nvidia', device: 'stand-in', architecture: '' };
    return Object.defineProperty(await requestAdapter.call(this, options), 'info', { value: info });
  };
  const { useBackend } = await import('@pkg/trainer');
  const lineOf = (name, options) => new Promise((log, fail) => useBackend(name, { ...options, log }).catch(fail));`;

describe.runIf(driver)('WebGPU on the software adapter', { timeout: 300_000 }, () => {
  test('trains, logs, checkpoints and resumes as WASM does, and exits by itself', async () => {
    const [wasmDir, webGpuDir] = [scratchDir(), scratchDir()];
    const near = (value) => expect.closeTo(value, 4);
    const expected = await train('wasm', wasmDir);
    await train('webgpu', webGpuDir, 4);
    expect(await train('webgpu', webGpuDir)).toEqual(expected.map(near));

    const events = await logged(wasmDir);
    expect(events.filter(({ tag }) => tag === 'loss/train')).toHaveLength(6);
    expect(events.filter(({ kind }) => kind === 'histogram')).toHaveLength(3 * 8);
    expect(await logged(webGpuDir)).toEqual(
      events.map((event) => (event.tag ? { ...event, value: near(event.value) } : event)),
    );
  });

  test('uploads every kind of array, and creates no buffer once its pool is warm', async () => {
    const { values, created } = await run(`${ON_WEBGPU}
      const shared = new Float32Array(new SharedArrayBuffer(16), 4, 3);
      shared.set([7, 8, 9]);
      const roundTrip = async () => {
        const copies = tf.tidy(() => [
          tf.neg(Float32Array.of(0, 1.5, 2, 3, 0).subarray(1, 4)),
          tf.neg(shared),
          tf.neg(tf.tensor1d([4, 5, 2 ** 24 + 1], 'int32').reverse()),
          tf.logicalNot([true, false, true]),
        ]);
        const values = [];
        for (const copy of copies) values.push(await copy.array());
        tf.dispose(copies);
        return values;
      };
      await roundTrip();
      let created = 0;
      const { device } = tf.backend();
      const { createBuffer } = device;
      device.createBuffer = (descriptor) => (created++, createBuffer.call(device, descriptor));
      console.log(JSON.stringify({ values: await roundTrip(), created }));`);
    expect(values).toEqual([
      [-1.5, -2, -3],
      [-7, -8, -9],
      [expect.closeTo(-(2 ** 24), -1), -5, -4],
      [0, 1, 0],
    ]);
    expect(created).toBe(0);
  });

  test('an upload does not overwrite a buffer that unsubmitted commands still read', async () => {
    // Each input is disposed at once, and the next of its size is uploaded before any submit.
    const { values, buffers } = await run(`${ON_WEBGPU}
      const results = [];
      const used = new Set();
      for (let index = 0; index < 100; index++) {
        const input = tf.tensor1d([index, -index - 1]);
        results.push(tf.square(input));
        used.add(tf.backend().tensorMap.get(input.dataId).resource);
        input.dispose();
      }
      const values = await Promise.all(results.map((result) => result.array()));
      console.log(JSON.stringify({ values, buffers: used.size }));`);
    expect(values).toEqual(
      Array.from({ length: 100 }, (_, index) => [index ** 2, (index + 1) ** 2]),
    );
    expect(buffers).toBeLessThan(100);
  });

  test('the gradients of sum, mean, tile and batch norm agree with the stock ones', async () => {
    const { actual, expected, largestUpload } = await run(`${ON_WEBGPU}
      const channels = (offset) => tf.tensor1d([1, 2, 3].map((value) => value + offset));
      const cases = [
        [[4, 5, 6], (x) => x.sum(1)],
        [[4, 5, 6], (x) => x.mean()],
        [[2, 3, 2, 3, 2], (x) => x.mean([1, 2, 3], true)],
        [[2, 3, 2, 1, 2, 2], (x) => x.sum(-1)],
        [[2, 3], (x) => x.tile([2, 3])],
        [[2, 3, 2, 1], (x) => x.tile([1, 1, 1, 4])],
        [[2, 3, 2, 2], (x) => x.tile([2, 3, 2, 2])],
        [[2, 2, 2, 3], (x) => tf.batchNorm(x, x.mean([0, 1, 2]), channels(1), channels(2), channels(3))],
      ];
      const input = (shape) => tf.tensor(Float32Array.from({ length: tf.util.sizeFromShape(shape) }, (_, i) => Math.sin(i)), shape);
      const gradients = async () => {
        const all = [];
        for (const [shape, f] of cases) all.push(...await tf.grad((x) => f(x).sin().sum())(input(shape)).data());
        return all;
      };
      const actual = await gradients();

      const x = input([64, 64]).neg();
      let largestUpload = 0;
      const { write } = tf.backend();
      tf.backend().write = function (values, ...rest) {
        largestUpload = Math.max(largestUpload, values?.length ?? 0);
        return write.call(this, values, ...rest);
      };
      await tf.grad((x) => x.mean(0).sum())(x).data();

      // Otherwise the plain backend prints advice to install the native one.
      tf.findBackend('cpu').firstUse = false;
      await useBackend('cpu', { log() {} });
      console.log(JSON.stringify({ actual, largestUpload, expected: await gradients() }));`);
    expect(actual).toEqual(expected.map((value) => expect.closeTo(value, 2)));
    expect(largestUpload).toBe(1);
  });

  test.runIf(hasConda())(
    'on hardware it comes after native TensorFlow, unless a GPU is required',
    async () => {
      const lines = await run(
        `${AS_HARDWARE}
      console.log(JSON.stringify([await lineOf(), await lineOf(undefined, { requireGpu: true })]));`,
        { CUDA_VISIBLE_DEVICES: '', PATH: pathWith({ 'nvidia-smi': nvidiaSmi(0) }) },
      );
      expect(lines).toEqual([
        expect.stringMatching(/^Backend: tensorflow on the CPU/),
        'Backend: webgpu on the GPU (hardware adapter stand-in)',
      ]);
    },
  );

  test.each([
    [{ LOCAL_RANK: '1' }, 'so this rank (LOCAL_RANK=1) may share its card with others'],
    [{ CUDA_VISIBLE_DEVICES: '1' }, 'and ignores CUDA_VISIBLE_DEVICES'],
  ])('says that it cannot choose a card under %j', async (env, consequence) => {
    const line = await run(`${AS_HARDWARE} console.log(JSON.stringify(await lineOf('webgpu')));`, {
      ...env,
      PATH: pathWith({ 'nvidia-smi': nvidiaSmi(2) }),
    });
    expect(line).toContain(`. WebGPU cannot choose a card, ${consequence}`);
  });

  test('gives what plain JavaScript does where its own shaders fail, or else an error', async () => {
    const [results, expected, code] = await run(`
      import { useBackend } from '@pkg/trainer';
      import * as tf from '@tensorflow/tfjs';
      const x = () => tf.tensor([...Array(24).keys()].map((i) => (i * 7) % 11), [2, 3, 4]);
      const compute = () => Promise.all([
        tf.grad((y) => y.max(0))(x()),
        tf.grad((y) => y.cumsum(1))(x()),
        tf.grad((y) => tf.avgPool(y, 2, 2, 'same'))(x()),
        x().toInt().transpose(),
        x().reshape([1, 2, 3, 1, 4]).add([1, 2, 3, 4]),
      ].map((y) => y.array()));
      await useBackend('cpu', { log() {} });
      console.warn = () => {};
      const expected = await compute();
      await useBackend('webgpu', { log() {} });
      tf.env().set('WEBGPU_CPU_FORWARD', false);
      const results = await compute();
      const code = await x().reshape([1, 2, 3, 4, 1]).pad(Array(5).fill([0, 1])).data().catch((error) => error.code);
      console.log(JSON.stringify([results, expected, code]));`);
    expect(results).toEqual(expected);
    expect(code).toBe('ERR_WEBGPU');
  });

  test('refuses a synchronous read, and names the way round', async () => {
    const message = await run(`${ON_WEBGPU}
      try {
        tf.ones([64, 64]).square().dataSync();
      } catch (error) {
        console.log(JSON.stringify(error.message));
      }`);
    expect(message).toContain('await tensor.data()');
  });

  test('is never picked automatically, and is not a GPU', async () => {
    const load = new URL('../../dist/backend/webgpu/load.js', import.meta.url);
    const refusals = await run(`
      import { useBackend } from '@pkg/trainer';
      import { loadWebGpu } from '${load}';
      console.log(JSON.stringify([
        await loadWebGpu({}, { allowSoftware: false }).catch((error) => error.message),
        await useBackend('webgpu', { requireGpu: true }).catch((error) => error.code),
      ]));`);
    expect(refusals).toEqual([expect.stringContaining('only the software adapter'), 'ERR_NO_GPU']);
  });
});
