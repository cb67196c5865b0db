import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, SidelogError } from '@pkg/shared/errors';
import { parseOptions } from '@pkg/shared/options';
import { describe, printable } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { readModelFiles } from '../corrections/file-urls.js';
import { damageReport, readManifest, readVerified, verify } from './folder.js';
import {
  FOLDER,
  MANIFEST,
  type Manifest,
  METADATA,
  MODEL,
  newestFirst,
  WEIGHTS,
} from './format.js';
import {
  checkpointNames,
  type ReadOptions,
  readEntries,
  toPlace,
  withFolder,
  within,
} from './places.js';

const schema = v.strictObject(readEntries);

/**
 * The folder or `s3://` URL of a run's newest whole checkpoint, or of the best by `CheckpointHook`'s
 * `monitor`. A damaged one that is passed over is named in a warning.
 *
 * @param run A `workDir` or an `s3Dir`.
 * @throws `ERR_NO_CHECKPOINT`, or `ERR_DAMAGED_CHECKPOINT` if the best or all of them are damaged.
 */
export async function findCheckpoint(
  run: string | URL,
  which: 'latest' | 'best' = 'latest',
  options: ReadOptions = {},
): Promise<string> {
  if (which !== 'latest' && which !== 'best') {
    throw new SidelogError(
      'ERR_INVALID_ARGUMENT',
      `findCheckpoint: expected 'latest' or 'best', got ${describe(which)}`,
    );
  }
  parseOptions('findCheckpoint', schema, options);
  const place = toPlace('findCheckpoint', run);
  const folder = within(place, FOLDER);
  const paths = newestFirst(await checkpointNames(place, options)).map((name) =>
    within(folder, name),
  );
  if (paths.length === 0) throw noCheckpoint(folder, 'has no checkpoint');
  const check = (path: string): Promise<Manifest> => withFolder(path, options, () => true, verify);
  if (which === 'latest') return (await firstWhole(paths, check)).path;

  const { result } = await firstWhole(paths, (path) =>
    withFolder(path, options, (name) => name === MANIFEST, readManifest),
  );
  if (!result.best)
    throw noCheckpoint(folder, 'names no best checkpoint; give CheckpointHook a monitor');
  return (await firstWhole([within(folder, result.best)], check)).path;
}

/**
 * Loads a checkpoint's model on any backend, from the disk or S3.
 *
 * @throws `ERR_DAMAGED_CHECKPOINT` if its files do not match its manifest.
 */
export async function loadCheckpointModel(
  checkpoint: string | URL,
  options: ReadOptions = {},
): Promise<tf.LayersModel> {
  parseOptions('loadCheckpointModel', schema, options);
  const place = toPlace('loadCheckpointModel', checkpoint);
  const isNeeded = (name: string): boolean => [MANIFEST, MODEL, WEIGHTS].includes(name);
  const artifacts = await withFolder(place, options, isNeeded, async (folder) => {
    // The two files of the model may have been copied out by themselves.
    if (!existsSync(join(folder, MANIFEST))) return readSavedModel(place, join(folder, MODEL));
    const [topology, weights] = await readFiles(place, folder, [MODEL, WEIGHTS]);
    if (!topology || !weights) throw noCheckpoint(place, 'holds no model, only variables');
    const json: tf.io.ModelJSON = JSON.parse(topology.toString());
    const specs = tf.io.getWeightSpecs(json.weightsManifest);
    return tf.io.getModelArtifactsForJSONSync(json, specs, new Uint8Array(weights).buffer);
  });
  return tf.loadLayersModel(tf.io.fromMemory(artifacts)).catch((cause) => {
    throw new SidelogError(
      'ERR_CHECKPOINT',
      `The model in ${printable(place)} cannot be built. A layer of your own needs a static ` +
        `className before it is saved, and tf.serialization.registerClass. ${messageOf(cause)}`,
      { cause },
    );
  });
}

/** The `metadata` of the run that saved a checkpoint, with the `classes` of its data if that had any. */
export async function loadMetadata<Metadata = Record<string, unknown>>(
  checkpoint: string | URL,
  options: ReadOptions = {},
): Promise<Metadata> {
  parseOptions('loadMetadata', schema, options);
  const place = toPlace('loadMetadata', checkpoint);
  const isNeeded = (name: string): boolean => name === MANIFEST || name === METADATA;
  return withFolder(place, options, isNeeded, async (folder) => {
    if (!existsSync(join(folder, MANIFEST))) throw nothingIn(place);
    const [metadata] = await readFiles(place, folder, [METADATA]);
    return JSON.parse(metadata?.toString() ?? '{}');
  });
}

/** A model as `model.save` writes it. `place` is what the user called it. */
export async function readSavedModel(place: string, file: string): Promise<tf.io.ModelArtifacts> {
  if (!existsSync(file)) throw nothingIn(place);
  return readModelFiles(file).catch((cause) => {
    const message = `The model in ${place} cannot be read: ${messageOf(cause)}`;
    throw new SidelogError('ERR_DAMAGED_CHECKPOINT', printable(message), { cause });
  });
}

/** The first of the checkpoints that `read` accepts. */
export async function firstWhole<Result>(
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

/**
 * Reads some of a checkpoint's files and checks them against its manifest. A file that it never had
 * is undefined.
 */
async function readFiles(
  place: string,
  folder: string,
  names: string[],
): Promise<(Buffer | undefined)[]> {
  const { result } = await firstWhole([place], async () => {
    const manifest = await readManifest(folder);
    return Promise.all(
      names.map((name) =>
        name in manifest.files ? readVerified(folder, name, manifest) : undefined,
      ),
    );
  });
  return result;
}

function nothingIn(place: string): SidelogError {
  return noCheckpoint(
    place,
    'is no checkpoint or saved model; findCheckpoint finds those of a run',
  );
}

function noCheckpoint(folder: string, fault: string): SidelogError {
  return new SidelogError('ERR_NO_CHECKPOINT', `${printable(folder)} ${fault}`);
}
