import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DeleteObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { hasConda, Minio, runScript, scratchDir } from '@pkg/harness';
import { pull, push } from '@pkg/s3-sync';
import { readEvents } from '@pkg/summary-writer';
import {
  CheckpointHook,
  findCheckpoint,
  loadCheckpointModel,
  loadMetadata,
  loadWeights,
  Runner,
  TensorBoardHook,
  tfNode,
  useBackend,
} from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';

await useBackend('wasm', { log() {} });
const build = () => tf.sequential({ layers: [tf.layers.dense({ inputShape: [1], units: 2 })] });
const weightsOf = (model) => model.getWeights().map((weight) => weight.arraySync());

test.runIf(hasConda())('checkpoints and saved models are found and loaded in S3', async () => {
  const minio = await Minio.start();
  const Bucket = await minio.createBucket();
  const s3Dir = `s3://${Bucket}/runs/a`;
  const [model, batches] = [build(), [{ x: tf.ones([1, 1]) }]];
  const runner = new Runner({
    model,
    optimizer: tf.train.sgd(0.1),
    loss: ({ x }, { iter }) => ({ loss: model.apply(x).sum(), top1: -iter }),
    maxEpochs: 4,
    metadata: { words: ['a'] },
    workDir: scratchDir(),
    s3Dir,
    quiet: true,
    hooks: [new TensorBoardHook(), new CheckpointHook({ monitor: 'top1' })],
  });
  const { workDir } = await runner.run({ train: batches, val: batches });
  await runner.evaluate(batches);
  const pulled = scratchDir();
  await pull(s3Dir, pulled);
  const steps = [];
  for await (const { tag, step } of readEvents(pulled))
    if (tag?.startsWith('top1/')) steps.push(`${tag} ${step}`);
  expect(steps.slice(-2)).toEqual(['top1/val 4', 'top1/test 4']);

  const best = await findCheckpoint(`${s3Dir}/`, 'best');
  expect(best).toBe(`${s3Dir}/checkpoints/iter-00000001`);
  const onDisk = await loadCheckpointModel(await findCheckpoint(workDir, 'best'));
  expect(weightsOf(await loadCheckpointModel(best))).toEqual(weightsOf(onDisk));
  expect(await loadMetadata(best, { s3Options: { endpoint: minio.endpoint } })).toEqual({
    words: ['a'],
  });

  const exported = scratchDir();
  await model.save(exported);
  // The converter names its weight files like this.
  const [json, shard] = [join(exported, 'model.json'), 'group1-shard1of1.bin'];
  renameSync(join(exported, 'weights.bin'), join(exported, shard));
  writeFileSync(json, readFileSync(json, 'utf8').replace('weights.bin', shard));
  await push(exported, `s3://${Bucket}/export`);
  for (const source of [
    await findCheckpoint(s3Dir),
    `s3://${Bucket}/export`,
    `s3://${Bucket}/export/model.json`,
  ]) {
    const fresh = build();
    await loadWeights(fresh, source, { strict: true });
    expect(weightsOf(fresh)).toEqual(weightsOf(model));
    expect(weightsOf(await loadCheckpointModel(source))).toEqual(weightsOf(model));
  }

  const keyOf = (iter, name) => ({ Bucket, Key: `runs/a/checkpoints/iter-0000000${iter}/${name}` });
  await minio.client.send(new PutObjectCommand({ ...keyOf(4, 'weights.bin'), Body: 'rubbish' }));
  await minio.client.send(new DeleteObjectCommand(keyOf(3, 'manifest.json')));
  expect(await findCheckpoint(s3Dir)).toBe(`${s3Dir}/checkpoints/iter-00000002`);
  const damaged = `${s3Dir}/checkpoints/iter-00000004`;
  await expect(loadWeights(model, damaged)).rejects.toThrow(`The checkpoint ${damaged} is damaged`);
  await expect(findCheckpoint(`s3://${Bucket}/runs`)).rejects.toMatchObject({
    code: 'ERR_NO_CHECKPOINT',
  });
  await expect(loadWeights(model, s3Dir)).rejects.toMatchObject({ code: 'ERR_NO_CHECKPOINT' });
  await expect(findCheckpoint('s3://absent/a')).rejects.toThrow(/absent/);
});

test.runIf(hasConda())('on native TensorFlow, tf.node is within reach and paths work', async () => {
  expect(tfNode).toThrow(/the backend is wasm; call useBackend\('tensorflow'\)/);
  const folder = JSON.stringify(join(scratchDir(), 'model'));
  const { stdout, stderr } = await runScript(`
    import { tfNode, useBackend } from '@pkg/trainer';
    import * as tf from '@tensorflow/tfjs';
    await useBackend('tensorflow');
    const png = await tfNode().encodePng(tf.tensor([1, 2, 3], [1, 1, 3], 'int32'));
    console.log(String(await tfNode().decodeImage(png).mul(2).data()));
    for (const path of [${folder}, 'file://' + ${folder} + '/not/there/yet']) {
      await tf.sequential({ layers: [tf.layers.dense({ inputShape: [1], units: 2 })] }).save(path);
      console.log((await tf.loadLayersModel(path + '/model.json')).countParams());
    }`);
  expect(stdout, stderr).toBe('2,4,6\n4\n4\n');
});
