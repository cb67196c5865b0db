import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { threadId } from 'node:worker_threads';
import type { ProjectorEntry } from '../protocol/jobs.js';

/** Adds an embedding to the run's `projector_config.pbtxt`, after those of earlier runs. */
export function listInProjector(directory: string, entry: ProjectorEntry): void {
  const path = join(directory, 'projector_config.pbtxt');
  const listed = existsSync(path) ? readFileSync(path, 'utf8') : '';

  // The projector finds an embedding by name, so a repeated name would hide the new one.
  let name = quote(entry.name);
  for (let copy = 2; listed.includes(`tensor_name: ${name}`); copy++) {
    name = quote(`${entry.name} (${copy})`);
  }

  const { shape, vectorsPath, labelsPath, sprite } = entry;
  const fields = [
    `tensor_name: ${name}`,
    `tensor_shape: [${shape.join(', ')}]`,
    `tensor_path: ${quote(vectorsPath)}`,
    labelsPath && `metadata_path: ${quote(labelsPath)}`,
    sprite &&
      `sprite { image_path: ${quote(sprite.path)} single_image_dim: [${sprite.width}, ${sprite.height}] }`,
  ];
  const draft = `${path}.${process.pid}-${threadId}.tmp`;
  writeFileSync(draft, `${listed}\nembeddings {\n  ${fields.filter(Boolean).join('\n  ')}\n}\n`);
  renameSync(draft, path);
}

/** A string in protobuf's text format, with all but plain ASCII as octal escapes of its UTF-8. */
function quote(text: string): string {
  const escaped = Buffer.from(text)
    .toString('latin1')
    .replace(/[^ !#-[\]-~]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`);
  return `"${escaped}"`;
}
