import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import { describe, printable } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import { folderNames, readManifest } from './folder.js';
import { FOLDER, MODEL, newestFirst, WEIGHTS } from './format.js';

/** The folder of a work directory's newest checkpoint, or of the best by `CheckpointHook`'s `monitor`. */
export async function findCheckpoint(
  workDir: string,
  which: 'latest' | 'best' = 'latest',
): Promise<string> {
  if (which !== 'latest' && which !== 'best') {
    throw new SidelogError(
      'ERR_INVALID_ARGUMENT',
      `findCheckpoint: expected 'latest' or 'best', got ${describe(which)}`,
    );
  }
  const folder = resolve(workDir, FOLDER);
  const [latest] = newestFirst(await folderNames(workDir));
  const name =
    latest && which === 'best' ? (await readManifest(join(folder, latest))).best : latest;
  if (name) return join(folder, name);
  const fault = latest
    ? 'names no best checkpoint; give CheckpointHook a monitor'
    : 'has no checkpoint';
  throw new SidelogError('ERR_NO_CHECKPOINT', `${printable(folder)} ${fault}`);
}

/** Loads a checkpoint's model on any backend. `file://` URLs work only with the native package. */
export async function loadCheckpointModel(checkpoint: string): Promise<tf.LayersModel> {
  const json: tf.io.ModelJSON = JSON.parse(await readFile(join(checkpoint, MODEL), 'utf8'));
  const { buffer } = new Uint8Array(await readFile(join(checkpoint, WEIGHTS)));
  const specs = tf.io.getWeightSpecs(json.weightsManifest);
  return tf.loadLayersModel(
    tf.io.fromMemory(tf.io.getModelArtifactsForJSONSync(json, specs, buffer)),
  );
}
