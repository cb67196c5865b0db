import type { Arrangement, Drawing, Job } from '../protocol/jobs.js';
import { encodeGif } from './raster/gif.js';
import { cellSize, joinInGrid } from './raster/grid.js';
import { encodePng } from './raster/png.js';
import { blankRaster, type Raster } from './raster/raster.js';
import { rasterize } from './raster/rasterize.js';
import { type Entry, metadata, stringTensor } from './wire.js';

const GRID_GAP = 2;

interface ImageFile {
  file: Uint8Array;
  width: number;
  height: number;
  channels?: number;
}

export function encodeImage(job: Job<'image'>): Entry {
  const { drawings, arrangement } = job.content;
  const isGrid = arrangement.grid && !(drawings.length === 1 && 'file' in drawings[0].source);
  return entryOf(job, isGrid ? gridFiles(drawings, arrangement) : drawings.flatMap(filesOf));
}

export function encodeVideo(job: Job<'video'>): Entry {
  const frames = job.content.frames.flatMap(rasterize);
  return entryOf(
    job,
    frames.length === 0 ? [] : [{ ...frames[0], file: encodeGif(frames, job.content.fps) }],
  );
}

function filesOf(drawing: Drawing): ImageFile[] {
  const { source, boxes } = drawing;
  return 'file' in source && !boxes ? [source] : rasterize(drawing).map(toPngFile);
}

function gridFiles(drawings: Drawing[], { columns: wanted }: Arrangement): ImageFile[] {
  const cells = drawings.flatMap(rasterize);
  if (cells.length <= 1) return cells.map(toPngFile);
  const columns = Math.min(wanted ?? Math.ceil(Math.sqrt(cells.length)), cells.length);
  const rows = Math.ceil(cells.length / columns);
  return [toPngFile(joinInGrid(cells, { columns, rows, cell: cellSize(cells), gap: GRID_GAP }))];
}

function toPngFile(raster: Raster): ImageFile {
  return { ...raster, file: encodePng(raster) };
}

function entryOf(job: Job<'image' | 'video'>, files: ImageFile[]): Entry {
  // No image format allows a size of zero, so empty data shows as one transparent pixel.
  const { file, width, height, channels } = files[0] ?? toPngFile(blankRaster(1, 1, 4));
  const entry = { metadata: metadata('images', job) };
  // Other tools support the legacy form best, but only the tensor form can hold several images.
  if (files.length <= 1) return { ...entry, image: { file, width, height, channels } };
  const cells = [`${width}`, `${height}`, ...files.map((image) => image.file)];
  return { ...entry, tensor: stringTensor(cells, [cells.length]) };
}
