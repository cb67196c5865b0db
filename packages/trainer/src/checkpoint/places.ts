// Lets checkpoints and saved models be read from the disk and from S3 alike.
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { list, pull } from '@pkg/s3-sync';
import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import * as v from 'valibot';
import { connectionOf, type S3Options } from '../run-directory/place.js';
import { folderNames } from './folder.js';
import { FOLDER, MANIFEST, METADATA, MODEL } from './format.js';

/** What every function that reads a checkpoint takes. */
export interface ReadOptions {
  /** How to reach an `s3://` place. */
  s3Options?: S3Options;
}

// The transfers check these, without showing secrets.
export const readEntries: { s3Options: v.OptionalSchema<v.AnySchema, undefined> } = {
  s3Options: v.optional(v.any()),
};

export function isInS3(place: string): boolean {
  return /^s3:\/\//i.test(place);
}

/** An absolute path, or an `s3://` URL with no slash at its end. */
export function toPlace(owner: string, given: string | URL): string {
  if (!(given instanceof URL) && (typeof given !== 'string' || given === '')) {
    const message = `${owner}: expected a path or an s3:// URL, got ${describe(given)}`;
    throw new SidelogError('ERR_INVALID_ARGUMENT', message);
  }
  if (isInS3(String(given))) return String(given).replace(/\/+$/, '');
  // In a string, TensorFlow.js takes whatever follows `file://` for a path.
  return given instanceof URL ? fileURLToPath(given) : resolve(given.replace(/^file:\/\//i, ''));
}

export function within(place: string, ...names: string[]): string {
  return isInS3(place) ? [place, ...names].join('/') : join(place, ...names);
}

/** The names in a run's checkpoint folder. In S3, one counts once its manifest has arrived. */
export async function checkpointNames(run: string, { s3Options }: ReadOptions): Promise<string[]> {
  if (!isInS3(run)) return folderNames(run);
  const files = await list(within(run, FOLDER), connectionOf({ s3Options }));
  return files
    .map(({ path }) => path.split('/'))
    .flatMap(([name, file]) => (file === MANIFEST ? name : []));
}

/**
 * Calls `use` with a folder on disk. One in S3 is fetched for the time of the call.
 *
 * @param isNeeded Chooses the files to fetch, by their names.
 */
export async function withFolder<Result>(
  place: string,
  { s3Options }: ReadOptions,
  isNeeded: (name: string) => boolean,
  use: (folder: string) => Promise<Result>,
): Promise<Result> {
  if (!isInS3(place)) return use(place);
  const folder = await mkdtemp(join(tmpdir(), 'sidelog-'));
  try {
    const include = (path: string): boolean => !path.includes('/') && isNeeded(path);
    await pull(place, folder, { ...connectionOf({ s3Options }), include });
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** A checkpoint or a saved model, on disk. */
export interface ModelSource {
  folder: string;
  /** The path of the model's JSON file. */
  modelFile: string;
  isCheckpoint: boolean;
}

/** As {@link withFolder}, for a checkpoint or saved model that is named by its folder or JSON file. */
export function withModelSource<Result>(
  place: string,
  options: ReadOptions,
  isNeeded: (name: string) => boolean,
  use: (source: ModelSource) => Promise<Result>,
): Promise<Result> {
  const file = /\.json$/i.test(place) ? basename(place) : undefined;
  const parent = file ? place.slice(0, -file.length) : place;
  const name = file ?? MODEL;
  return withFolder(parent, options, isNeeded, (folder) => {
    const isCheckpoint =
      [MODEL, MANIFEST, METADATA].includes(name) && existsSync(join(folder, MANIFEST));
    return use({ folder, modelFile: join(folder, name), isCheckpoint });
  });
}
