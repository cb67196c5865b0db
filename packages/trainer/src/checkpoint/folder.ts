import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import { FOLDER, FORMAT_VERSION, MANIFEST, type Manifest } from './format.js';

/** The names in a work directory's checkpoint folder, which need not exist. */
export async function folderNames(workDir: string): Promise<string[]> {
  try {
    return await readdir(join(workDir, FOLDER));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return [];
    throw error;
  }
}

/** @throws `ERR_CHECKPOINT_VERSION` if a later release wrote the checkpoint. */
export async function readManifest(checkpoint: string): Promise<Manifest> {
  const manifest: Manifest = JSON.parse(await readFile(join(checkpoint, MANIFEST), 'utf8'));
  if (manifest.version > FORMAT_VERSION) {
    throw new SidelogError(
      'ERR_CHECKPOINT_VERSION',
      `${printable(checkpoint)} has format version ${manifest.version}, and this release reads up to ${FORMAT_VERSION}; upgrade it`,
    );
  }
  return manifest;
}
