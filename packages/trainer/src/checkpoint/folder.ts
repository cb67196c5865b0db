import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';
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

/** Reads one of a checkpoint's files, and throws if it does not match the manifest. */
export async function readVerified(
  checkpoint: string,
  name: string,
  { files }: Manifest,
): Promise<Buffer> {
  const bytes = await readFile(join(checkpoint, name));
  await verifyChunks([bytes], name, files[name]);
  return bytes;
}

/** Gives a checkpoint's manifest, and throws if any of its files does not match it. */
export async function verify(checkpoint: string): Promise<Manifest> {
  const manifest = await readManifest(checkpoint);
  for (const [name, digest] of Object.entries(manifest.files))
    await verifyChunks(
      createReadStream(join(checkpoint, name), { highWaterMark: 2 ** 22 }),
      name,
      digest,
    );
  return manifest;
}

/**
 * Describes the damage to a checkpoint that could not be read. Rethrows if it is only too new or
 * inaccessible.
 */
export function damageReport(checkpoint: string, error: unknown): string {
  if (/^ERR_(CHECKPOINT_VERSION|S3_)/.test(codeOf(error) ?? '')) throw error;
  return printable(`The checkpoint ${checkpoint} is damaged (${messageOf(error)})`);
}

async function verifyChunks(
  chunks: Iterable<Buffer> | AsyncIterable<Buffer>,
  name: string,
  digest: string,
): Promise<void> {
  const hash = createHash('sha256');
  for await (const chunk of chunks) hash.update(chunk);
  if (hash.digest('hex') !== digest) throw new Error(`${name} does not match its checksum`);
}
