import { existsSync } from 'node:fs';
import { messageOf, SidelogError } from '@pkg/shared/errors';
import { isEventFileName } from '@pkg/shared/event-files';
import { parseOptions } from '@pkg/shared/options';
import { describe, printable } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { readModelFiles, readModelJson } from '../corrections/file-urls.js';
import { damageReport, readManifest, readVerified, verify } from './folder.js';
import {
  FOLDER,
  MANIFEST,
  type Manifest,
  METADATA,
  MODEL,
  newestFirst,
  STATE,
  WEIGHTS,
} from './format.js';
import {
  checkpointNames,
  type ReadOptions,
  readEntries,
  toPlace,
  withFolder,
  within,
  withModelSource,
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
 * Loads a checkpoint's model, or a saved one, on any backend, from the disk or S3.
 *
 * @throws `ERR_DAMAGED_CHECKPOINT` if its files do not match its manifest.
 */
export async function loadCheckpointModel(
  checkpoint: string | URL,
  options: ReadOptions = {},
): Promise<tf.LayersModel> {
  parseOptions('loadCheckpointModel', schema, options);
  const place = toPlace('loadCheckpointModel', checkpoint);
  // A saved model's weight files may have any names.
  const isNeeded = (name: string): boolean => name !== STATE && !isEventFileName(name);
  const artifacts = await withModelSource(place, options, isNeeded, async (source) => {
    if (!source.isCheckpoint) return readSavedModel(place, source.modelFile);
    const [topology, weights] = await readFiles(place, source.folder, [MODEL, WEIGHTS]);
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

/**
 * The `metadata` of the run that saved a checkpoint, with the `classes` of its data if that had any.
 * For a saved model, it is the model's user-defined metadata.
 */
export async function loadMetadata<Metadata = Record<string, unknown>>(
  checkpoint: string | URL,
  options: ReadOptions = {},
): Promise<Metadata> {
  parseOptions('loadMetadata', schema, options);
  const place = toPlace('loadMetadata', checkpoint);
  const isNeeded = (name: string): boolean => /\.json$/i.test(name);
  return withModelSource(place, options, isNeeded, async ({ folder, modelFile, isCheckpoint }) => {
    if (!isCheckpoint) {
      const json = await readModelFile(place, modelFile, readModelJson);
      return (json.userDefinedMetadata ?? {}) as Metadata;
    }
    const [metadata] = await readFiles(place, folder, [METADATA]);
    return JSON.parse(metadata?.toString() ?? '{}');
  });
}

/** A model as `model.save` writes it. `place` is what the user called it. */
export function readSavedModel(place: string, file: string): Promise<tf.io.ModelArtifacts> {
  return readModelFile(place, file, readModelFiles);
}

/** Reads a saved model's JSON file with `read`, and names the model in any error. */
async function readModelFile<Result>(
  place: string,
  file: string,
  read: (file: string) => Promise<Result>,
): Promise<Result> {
  if (!existsSync(file)) throw nothingIn(place);
  return read(file).catch((cause) => {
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
