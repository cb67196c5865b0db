// What shows only across whole processes: the disk cache, exits, checkpoints and the examples.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT_DIR, runNode, runScript, scratchDir, startScript, waitFor } from '@pkg/harness';
import { readEvents } from '@pkg/summary-writer';
import { describe, expect, test } from 'vitest';

const PRELUDE = `
  import * as trainer from '@pkg/trainer';
  import * as tf from '@tensorflow/tfjs';`;

async function json(source, env = {}) {
  const { code, stdout, stderr } = await runScript(PRELUDE + source, {
    env: { ...process.env, ...env },
  });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}

describe('the disk cache', () => {
  const multiply = (options, env?) =>
    json(
      `const lines = [];
       await trainer.useBackend('xla', { ...${JSON.stringify(options)}, log: (line) => lines.push(line) });
       const w = tf.variable(tf.tensor([[1, 2], [3, 4]]));
       const results = [w.matMul(w).sum().arraySync(), w.max().arraySync()];
       const { compiles, cacheHits } = tf.backend().device.counts;
       console.log(JSON.stringify({ results, compiles, cacheHits, lines: lines.slice(1) }));`,
      env,
    );
  const outcome = (compiles, lines = []) => ({
    results: [54, 4],
    compiles,
    cacheHits: 2 - compiles,
    lines,
  });

  test('serves a later process, unless the program or the flags differ or a file is damaged', async () => {
    const cacheDir = scratchDir();
    expect(await multiply({ cacheDir })).toEqual(outcome(2));
    expect(await multiply({}, { SIDELOG_XLA_CACHE: cacheDir })).toEqual(outcome(0));

    const file = join(cacheDir, readdirSync(cacheDir)[0]);
    writeFileSync(file, readFileSync(file).subarray(0, -9));
    expect(await multiply({ cacheDir })).toEqual(outcome(1));
    expect(await multiply({ cacheDir, tf32: false })).toEqual(outcome(1));
    expect(await multiply({ cacheDir, deterministic: true })).toEqual(outcome(2));
  });

  test('costs one line, and no result, if it cannot be written', async () => {
    const file = join(scratchDir(), 'file');
    writeFileSync(file, '');
    expect(await multiply({ cacheDir: join(file, 'cache') })).toEqual(
      outcome(2, [expect.stringContaining('not being kept')]),
    );
  });
});

test('the user is told of a long compile while it runs, even during a blocking read', async () => {
  const lines = await json(`
    const lines = [];
    await trainer.useBackend('xla', { cacheDir: false, log: (line) => lines.push(line) });
    // On this clock, any compile that outlasts one pause of the wait is a long one.
    let now = 0;
    performance.now = () => (now += 3000);
    const lstm = tf.layers.lstm({ units: 2 });
    lstm.apply(tf.input({ shape: [48, 2] }));
    tf.grad((x) => lstm.apply(x))(tf.ones([1, 48, 2])).dataSync();
    console.log(JSON.stringify(lines.slice(1)));`);
  expect(lines[0]).toMatch(/^Compiling with XLA/);
  expect(lines.at(-1)).toMatch(/^Compiled in /);
});

const job = (backend, workDir, options = '') => `
  await trainer.useBackend('${backend}', { log() {}, ...('${backend}' === 'xla' && { cacheDir: false }) });
  const model = trainer.withSeed(1, () => tf.sequential({ layers: [
    tf.layers.dense({ inputShape: [3], units: 4 }), tf.layers.batchNormalization(), tf.layers.dense({ units: 1 }),
  ] }));
  const column = (width) => ({ data: new Float32Array(24 * width).map((_, i) => Math.sin(i * i)), shape: [24, width] });
  await new trainer.Runner({
    model,
    optimizer: tf.train.momentum(0.05, 0.9),
    loss: ({ x, y }, { training }) => ({ loss: tf.losses.meanSquaredError(y, model.apply(x, { training })) }),
    workDir: ${JSON.stringify(workDir)}, resume: true, seed: 1, quiet: true, ${options}
  }).run({ train: trainer.arrayDataset({ x: column(3), y: column(1) }, { batchSize: 4, shuffle: true }) });
  console.log(JSON.stringify(model.getWeights().flatMap((weight) => [...weight.dataSync()])));`;

test('a run moves between backends through its checkpoints', async () => {
  const workDir = scratchDir();
  await json(job('tensorflow', workDir, 'maxIters: 3'));
  await json(job('xla', workDir, 'maxIters: 8'));
  const moved = await json(job('wasm', workDir, 'maxIters: 11'));
  const whole = await json(job('tensorflow', scratchDir(), 'maxIters: 11'));
  expect(moved).toEqual(whole.map((value) => expect.closeTo(value, 4)));
});

test('a signal ends a run with a checkpoint', async () => {
  const workDir = scratchDir();
  const options = `maxIters: 1e9, hooks: [new trainer.CheckpointHook({ everyIters: 1e9 }), { afterTrainIter({ iter }) { if (iter === 50) console.log('ready'); } }]`;
  const { child, output, finished } = startScript(PRELUDE + job('xla', workDir, options));
  await waitFor('the run to start', () => output.stdout.includes('ready'));
  child.kill('SIGTERM');
  expect(await finished).toMatchObject({ code: 143, stderr: '' });
  expect(
    readdirSync(join(workDir, 'checkpoints')).filter((name) => name.startsWith('iter-')),
  ).toHaveLength(1);
});

test.each([
  ['its end', '', 0],
  ['process.exit', 'process.exit(3);', 3],
  ['an uncaught error', 'throw 0;', 1],
])('a program that still has work on the device stops cleanly at %s', async (_, ending, code) => {
  const finished = await runScript(`${PRELUDE}
    await trainer.useBackend('xla', { cacheDir: false, log() {} });
    const w = tf.variable(tf.ones([300, 300]));
    const square = () => tf.tidy(() => w.assign(w.matMul(w).div(300)));
    square();
    w.dataSync();
    for (let count = 0; count < 30; count++) { square(); w.data(); }
    ${ending}`);
  expect(finished).toMatchObject({ code, signal: null });
});

describe('the examples', { timeout: 600_000 }, () => {
  async function tagsOf(example, maxIters) {
    const workDir = scratchDir();
    const flags = ['--backend', 'xla', '--max-iters', maxIters, '--work-dir', workDir];
    const env = { ...process.env, SIDELOG_XLA_CACHE: scratchDir() };
    const { code, stdout, stderr } = await runNode(
      [join(ROOT_DIR, 'examples/dist', example, 'main.js'), ...flags],
      { env },
    );
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.not.stringContaining('Warning') });
    const tags = new Set();
    for await (const { tag } of readEvents(workDir)) tags.add(tag);
    return { stdout, tags: [...tags] };
  }

  test('the CNN learns the digits', async () => {
    const { stdout, tags } = await tagsOf('mnist', '200');
    expect(Number(/accuracy: ([\d.]+)%/.exec(stdout)[1])).toBeGreaterThan(94);
    expect(tags).toEqual(
      expect.arrayContaining(['loss/train', 'predictions', 'weights/conv1/kernel']),
    );
  });

  test('the detector draws its boxes', async () => {
    expect((await tagsOf('detect', '100')).tags).toEqual(
      expect.arrayContaining(['box_loss/train', 'image_3']),
    );
  });
});
