import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { runScript, scratchDir } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import {
  CheckpointHook,
  EmaHook,
  findCheckpoint,
  loadCheckpointModel,
  loadMetadata,
  loadWeights,
  Runner,
} from '../../dist/index.js';
import {
  counting,
  linear,
  noisyModel,
  read,
  regression,
  regressionData,
  run,
  weightsOf,
} from '../fixtures.ts';

const metadata = { vocabulary: ['\n', 'é', '"'], size: 3 };
const trained = await run(
  regression({ maxEpochs: 1, metadata, hooks: [new CheckpointHook(), new EmaHook()] }),
  regressionData(),
);
const checkpoint = await findCheckpoint(trained.workDir);

const dense = (name, units, more?) => tf.layers.dense({ name, units, ...more });
const stack = (...layers) =>
  tf.sequential({ layers: [tf.layers.inputLayer({ inputShape: [2] }), ...layers] });

async function saved(model) {
  const folder = join(scratchDir(), 'my model');
  await model.save(folder);
  return folder;
}

test('fills a model from a checkpoint, whatever numbers its generated names have', async () => {
  const sources = [
    checkpoint,
    `${checkpoint}/`,
    `file://${checkpoint}/model.json`,
    pathToFileURL(checkpoint),
  ];
  for (const source of sources) {
    const model = noisyModel();
    const before = tf.memory().numTensors;
    const { loaded, ...faults } = await loadWeights(model, source, { strict: true });
    expect([loaded.length, faults]).toEqual([8, { missing: [], unexpected: [], mismatched: [] }]);
    expect([weightsOf(model), tf.memory().numTensors]).toEqual([weightsOf(trained.model), before]);
  }
});

test('layers with generated names go by their order, also where a saved model lists frozen ones last', async () => {
  const build = () =>
    stack(
      dense(undefined, 2),
      stack(dense(undefined, 2)),
      dense(undefined, 2),
      dense(undefined, 2),
    );
  const [source, target] = [build(), build()];
  const wanted = weightsOf(source);
  source.layers[1].trainable = false;
  await loadWeights(target, await saved(source), { strict: true });
  expect(weightsOf(target)).toEqual(wanted);
});

test('reports what did not match, in the result and in a line', async () => {
  const source = stack(
    dense('block_A1', 2),
    dense('block_A2', 2),
    dense('head', 5, { useBias: false }),
  );
  const target = stack(
    dense('block_A2', 2),
    dense('neck', 2, { useBias: false }),
    dense('head', 3, { useBias: false }),
  );
  const [folder, before, lines] = [await saved(source), weightsOf(target), []];
  await expect(loadWeights(target, folder, { strict: true })).rejects.toThrow(
    /not all weights match/,
  );
  expect(weightsOf(target)).toEqual(before);

  expect(await loadWeights(target, folder, { log: (line) => lines.push(line) })).toEqual({
    loaded: ['block_A2/kernel', 'block_A2/bias'],
    missing: ['neck/kernel'],
    unexpected: ['block_A1/kernel', 'block_A1/bias'],
    mismatched: [{ name: 'head/kernel', wanted: 'float32[2,3]', found: 'float32[2,5]' }],
  });
  expect(weightsOf(target)).toEqual([...weightsOf(source).slice(2, 4), ...before.slice(2)]);
  expect(lines).toEqual([
    `Loaded 2 of 4 weights from ${folder}. Not stored: neck/kernel. Of another shape: head/kernel (float32[2,5], not float32[2,3]). Not used: block_A1/kernel, block_A1/bias`,
  ]);

  const rename = (name) => name.replace('block_A1', 'neck');
  await loadWeights(target, folder, { rename, skip: /head|bias/g, strict: true });
  expect(weightsOf(target)[2]).toEqual(weightsOf(source)[0]);
  await expect(loadWeights(stack(dense('other', 2)), folder)).rejects.toThrow(/no weight matches/);
});

test('fills variables, and undoes the quantisation of a saved model', async () => {
  const options = linear({ maxIters: 2, metadata, hooks: [new CheckpointHook()] });
  const ofVariables = await findCheckpoint(
    (await run(options, { train: counting(4, { batchSize: 2 }) })).workDir,
  );
  const w = tf.variable(tf.scalar(0));
  await loadWeights({ w }, ofVariables);
  expect(read(w)).toBe(read(options.variables.w));
  expect(await loadMetadata(ofVariables)).toEqual(metadata);

  const folder = scratchDir();
  const weights = [
    {
      name: 'w',
      shape: [],
      dtype: 'float32',
      quantization: { dtype: 'uint8', min: -1, scale: 0.5 },
    },
  ];
  writeFileSync(
    join(folder, 'net.json'),
    JSON.stringify({ weightsManifest: [{ paths: ['shard1of1'], weights }] }),
  );
  writeFileSync(join(folder, 'shard1of1'), Uint8Array.of(7));
  await loadWeights({ w }, join(folder, 'net.json'));
  expect(read(w)).toBe(2.5);
});

test('metadata comes back with the model, and passes on to the run that fine-tunes it', async () => {
  const model = await loadCheckpointModel(checkpoint);
  expect(model.getUserDefinedMetadata()).toEqual(metadata);
  const { workDir } = await run(
    regression({ maxIters: 1, metadata: { size: 4 }, resume: true }, model),
    regressionData(),
  );
  const next = await findCheckpoint(workDir);
  expect(await loadMetadata(next)).toEqual({ ...metadata, size: 4 });

  appendFileSync(join(next, 'metadata.json'), ' ');
  for (const load of [() => loadMetadata(next), () => loadWeights(model, next)])
    await expect(load()).rejects.toMatchObject({ code: 'ERR_DAMAGED_CHECKPOINT' });
});

test('a checkpoint of the first release loads, and has no metadata', async () => {
  const old = join(import.meta.dirname, 'version-1/iter-00000003');
  expect(await loadMetadata(old)).toEqual({});
  expect((await loadWeights({ w: tf.variable(tf.scalar(0)) }, old)).loaded).toEqual(['w']);
});

test('says what to do with a run’s folder, or a target that is no model', async () => {
  await expect(loadWeights(noisyModel(), trained.workDir)).rejects.toThrow(
    /findCheckpoint finds those of a run/,
  );
  await expect(loadWeights(checkpoint, noisyModel())).rejects.toThrow(/expected a model/);
});

test('a model is saved and loaded by path, with or without file://', async () => {
  for (const scheme of ['', 'file://']) {
    const folder = scheme + join(scratchDir(), 'a', 'b');
    await trained.model.save(folder);
    for (const path of [folder, `${folder}/model.json`])
      expect(weightsOf(await tf.loadLayersModel(path))).toEqual(weightsOf(trained.model));
  }
});

test("a model's JSON file may start with a byte-order mark", async () => {
  const file = join(scratchDir(), 'model.json');
  await trained.model.save(file);
  writeFileSync(file, `\uFEFF${readFileSync(file, 'utf8')}`);
  expect(weightsOf(await tf.loadLayersModel(file))).toEqual(weightsOf(trained.model));
});

test('models are saved side by side under the names of their JSON files', async () => {
  const folder = scratchDir();
  const models = { 'model.json': trained.model, 'other.json': noisyModel() };
  for (const [name, model] of Object.entries(models)) await model.save(join(folder, name));
  for (const [name, model] of Object.entries(models))
    expect(weightsOf(await tf.loadLayersModel(join(folder, name)))).toEqual(weightsOf(model));
});

test('a model that comes from a checkpoint is not evaluated on classes that are numbered otherwise', async () => {
  const { train, val } = regressionData();
  const options = regression({ maxIters: 1, resume: true });
  const { workDir, model } = await run(options, {
    train: Object.assign(train, { classes: ['ant', 'bee'] }),
  });
  const source = await findCheckpoint(workDir);
  const [filled, partly] = [noisyModel(), noisyModel()];
  await loadWeights(filled, source);
  await loadWeights(partly, source, { skip: /bias/ });
  const evaluate = (each) =>
    new Runner(regression({ quiet: true }, each)).evaluate(
      Object.assign(val, { classes: ['bee'] }),
    );
  for (const each of [model, filled, await loadCheckpointModel(source)])
    await expect(evaluate(each)).rejects.toThrow(/class 0 is 'bee' .* but 'ant' to the model/);
  expect(await evaluate(partly)).toHaveProperty('loss');
});

test('a model and its metadata load from whatever loadWeights takes', async () => {
  const model = await loadCheckpointModel(checkpoint);
  const folder = await saved(model);
  await model.save(join(folder, 'other.json'));
  const files = [`${checkpoint}/model.json`, `${folder}/model.json`, `${folder}/other.json`];
  for (const source of [folder, ...files]) {
    expect(weightsOf(await loadCheckpointModel(source))).toEqual(weightsOf(model));
    expect(await loadMetadata(source)).toEqual(metadata);
  }
  expect(await loadMetadata(await saved(noisyModel()))).toEqual({});
  await expect(loadMetadata(trained.workDir)).rejects.toThrow(/findCheckpoint finds/);
});

test("metadata is read from a checkpoint's metadata.json, and other JSON is refused", async () => {
  expect(await loadMetadata(join(checkpoint, 'metadata.json'))).toEqual(metadata);
  const file = join(scratchDir(), 'config.json');
  writeFileSync(file, '{ "classes": ["ant"] }');
  for (const load of [loadMetadata, loadCheckpointModel])
    await expect(load(file)).rejects.toThrow(/config.json is not a model's JSON file/);
});

test('a native backend from another copy of TensorFlow.js does not break the Runner', async () => {
  const { code, stderr } = await runScript(
    `import * as tf from '@tensorflow/tfjs';
    import { Runner } from '${new URL('../../dist/index.js', import.meta.url)}';
    tf.registerBackend('tensorflow', tf.findBackendFactory('cpu'), 0);
    new Runner({ variables: [] });`,
  );
  expect(code, stderr).toBe(0);
});
