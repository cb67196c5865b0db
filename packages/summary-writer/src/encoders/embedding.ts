import { randomBytes } from 'node:crypto';
import { closeSync, mkdirSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Contents, Drawing, Job, NdArray, ProjectorEntry } from '../protocol/jobs.js';
import { cellSize, joinInGrid } from './raster/grid.js';
import { encodePng } from './raster/png.js';
import { resize } from './raster/raster.js';
import { rasterize } from './raster/rasterize.js';

/** The largest texture that the projector can count on. */
const MAX_SPRITE_SIDE = 8192;
const ROWS_TEXT_LENGTH = 1 << 20;

/** Writes an embedding's files into a new folder. Neither the tag nor a label is part of a path. */
export function writeEmbedding(
  { tag, step, content }: Job<'embedding'>,
  directory: string,
): ProjectorEntry | undefined {
  if (content.vectors.data.length === 0) return undefined;
  const folder = `projector/${step}-${randomBytes(6).toString('hex')}`;
  const entry: ProjectorEntry = {
    name: `${tag}:${String(step).padStart(5, '0')}`,
    shape: content.vectors.shape,
    vectorsPath: `${folder}/tensors.tsv`,
  };

  // A mirror leaves ".tmp" folders alone, so it never sees half a file.
  const draft = join(directory, `${folder}.tmp`);
  mkdirSync(draft, { recursive: true });
  try {
    writeVectors(join(draft, 'tensors.tsv'), content.vectors);
    if (content.labels?.length) {
      writeFileSync(join(draft, 'metadata.tsv'), labelsText(content));
      entry.labelsPath = `${folder}/metadata.tsv`;
    }
    if (content.sprite) {
      const side = writeSprite(join(draft, 'sprite.png'), content.sprite);
      entry.sprite = { path: `${folder}/sprite.png`, width: side, height: side };
    }
    renameSync(draft, join(directory, folder));
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return entry;
}

function writeVectors(path: string, { data, shape: [count, dimensions] }: NdArray): void {
  const fd = openSync(path, 'w');
  try {
    let text = '';
    for (let row = 0; row < count; row++) {
      text += `${data.subarray(row * dimensions, (row + 1) * dimensions).join('\t')}\n`;
      if (text.length < ROWS_TEXT_LENGTH && row < count - 1) continue;
      writeFileSync(fd, text);
      text = '';
    }
  } finally {
    closeSync(fd);
  }
}

function labelsText({ header = [], labels = [] }: Contents['embedding']): string {
  const rows = labels[0].map((_, row) => labels.map((column) => column[row]));
  // The projector expects a header exactly when there are several columns.
  if (labels.length > 1) rows.unshift(header);
  return rows.map((cells) => `${cells.map(toTsvCell).join('\t')}\n`).join('');
}

/** The projector's TSV has no quoting, and it skips blank lines, which would shift all later labels. */
function toTsvCell(text: string): string {
  const cell = text.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, ' ');
  return cell.trim() === '' ? '(blank)' : cell;
}

/** Writes a square grid of square cells, and returns a cell's side. */
function writeSprite(path: string, drawings: Drawing[]): number {
  const thumbnails = drawings.flatMap(rasterize);
  const columns = Math.ceil(Math.sqrt(thumbnails.length));
  const longest = Math.max(...cellSize(thumbnails));
  const side = Math.max(1, Math.min(longest, Math.floor(MAX_SPRITE_SIDE / columns)));
  const fitted = thumbnails.map((thumbnail) => resize(thumbnail, side / longest));
  writeFileSync(
    path,
    encodePng(joinInGrid(fitted, { columns, rows: columns, cell: [side, side], gap: 0 })),
  );
  return side;
}
