import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { messageOf, SidelogError } from '@pkg/shared/errors';
import { describe, printable } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import { damageReport, folderNames, readManifest, readVerified, verify } from './folder.js';
import { FOLDER, MANIFEST, MODEL, newestFirst, WEIGHTS } from './format.js';

/**
 * The folder of a work directory's newest whole checkpoint, or of the best by `CheckpointHook`'s
 * `monitor`. A damaged one that is passed over is named in a warning.
 *
 * @throws `ERR_NO_CHECKPOINT`, or `ERR_DAMAGED_CHECKPOINT` if the best or all of them are damaged.
 */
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
  const paths = newestFirst(await folderNames(workDir)).map((name) => join(folder, name));
  if (paths.length === 0) throw noCheckpoint(folder, 'has no checkpoint');
  if (which === 'latest') return (await firstWhole(paths, verify)).path;

  const { best } = (await firstWhole(paths, readManifest)).result;
  if (!best) throw noCheckpoint(folder, 'names no best checkpoint; give CheckpointHook a monitor');
  return (await firstWhole([join(folder, best)], verify)).path;
}

/**
 * Loads a checkpoint's model on any backend.
 *
 * @throws `ERR_DAMAGED_CHECKPOINT` if its files do not match its manifest.
 */
export async function loadCheckpointModel(checkpoint: string): Promise<tf.LayersModel> {
  const readModel = async (path: string): Promise<Buffer[]> => {
    const manifest = await readManifest(path);
    return MODEL in manifest.files
      ? Promise.all([MODEL, WEIGHTS].map((name) => readVerified(path, name, manifest)))
      : [];
  };
  // The two files of the model may have been copied out by themselves.
  const [topology, weights] = existsSync(join(checkpoint, MANIFEST))
    ? (await firstWhole([checkpoint], readModel)).result
    : await Promise.all([MODEL, WEIGHTS].map((name) => readFile(join(checkpoint, name))));
  if (!topology) throw noCheckpoint(checkpoint, 'holds no model, only variables');

  const json: tf.io.ModelJSON = JSON.parse(topology.toString());
  const specs = tf.io.getWeightSpecs(json.weightsManifest);
  const artifacts = tf.io.getModelArtifactsForJSONSync(json, specs, new Uint8Array(weights).buffer);
  return tf.loadLayersModel(tf.io.fromMemory(artifacts)).catch((cause) => {
    throw new SidelogError(
      'ERR_CHECKPOINT',
      `The model in ${printable(checkpoint)} cannot be built. A layer of your own needs a static ` +
        `className before it is saved, and tf.serialization.registerClass. ${messageOf(cause)}`,
      { cause },
    );
  });
}

/** The first of the checkpoints that `read` accepts. */
async function firstWhole<Result>(
  paths: string[],
  read: (path: string) => Promise<Result>,
): Promise<{ path: string; result: Result }> {
  const reports: string[] = [];
  for (const path of paths) {
    try {
      const result = await read(path);
      for (const report of reports) process.emitWarning(report);
      return { path, result };
    } catch (error) {
      reports.push(damageReport(path, error));
    }
  }
  throw new SidelogError('ERR_DAMAGED_CHECKPOINT', reports.join('. '));
}

function noCheckpoint(folder: string, fault: string): SidelogError {
  return new SidelogError('ERR_NO_CHECKPOINT', `${printable(folder)} ${fault}`);
}
