import { existsSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { runScript, scratchDir } from '@pkg/harness';
import { readEvents } from '@pkg/summary-writer';
import { describe, expect, test } from 'vitest';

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
async function run(source) {
  // Chromium brings a Vulkan loader too.
  const libraries = [dirname(driver), process.env.LD_LIBRARY_PATH].filter(Boolean).join(delimiter);
  const env = { ...process.env, VK_ICD_FILENAMES: driver, LD_LIBRARY_PATH: libraries };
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

  test('is never picked automatically, and is not a GPU', async () => {
    const load = new URL('../../packages/trainer/dist/backend/webgpu/load.js', import.meta.url);
    const refusals = await run(`
      import { useBackend } from '@pkg/trainer';
      import { loadWebGpu } from '${load}';
      console.log(JSON.stringify([
        await loadWebGpu({ allowSoftware: false }).catch((error) => error.message),
        await useBackend('webgpu', { requireGpu: true }).catch((error) => error.code),
      ]));`);
    expect(refusals).toEqual([expect.stringContaining('only the software adapter'), 'ERR_NO_GPU']);
  });
});
