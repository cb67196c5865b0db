// TensorFlow.js knows `file://` URLs only through its native package, which XLA does not load.
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as tf from '@tensorflow/tfjs';

const SCHEME = 'file://';
const WEIGHTS = 'weights.bin';

/** Lets `model.save('file://folder')` and `tf.loadLayersModel('file://folder/model.json')` work. */
export function addFileUrls(): void {
  const router = ((url: unknown): tf.io.IOHandler | null => {
    // Two handlers for one URL are an error, and the native package may be loaded later.
    if (typeof url !== 'string' || !url.startsWith(SCHEME) || tf.findBackendFactory('tensorflow'))
      return null;
    const path = url.slice(SCHEME.length);
    return { save: (artifacts) => save(path, artifacts), load: () => load(path) };
  }) as Parameters<typeof tf.io.registerSaveRouter>[0];
  tf.io.registerSaveRouter(router);
  tf.io.registerLoadRouter(router);
}

async function save(folder: string, artifacts: tf.io.ModelArtifacts): Promise<tf.io.SaveResult> {
  const { weightData = [], weightSpecs = [], ...model } = artifacts;
  const weightsManifest = [{ paths: [WEIGHTS], weights: weightSpecs }];
  await mkdir(folder, { recursive: true });
  await writeFile(
    join(folder, WEIGHTS),
    [weightData].flat().map((buffer) => new Uint8Array(buffer)),
  );
  await writeFile(join(folder, 'model.json'), JSON.stringify({ ...model, weightsManifest }));
  return { modelArtifactsInfo: tf.io.getModelArtifactsInfoForJSON(artifacts) };
}

async function load(file: string): Promise<tf.io.ModelArtifacts> {
  const json: tf.io.ModelJSON = JSON.parse(await readFile(file, 'utf8'));
  return tf.io.getModelArtifactsForJSON(json, async (manifest) => {
    const paths = manifest.flatMap((group) => group.paths);
    const shards = await Promise.all(paths.map((path) => readFile(join(dirname(file), path))));
    return [tf.io.getWeightSpecs(manifest), shards.map((shard) => new Uint8Array(shard).buffer)];
  });
}
