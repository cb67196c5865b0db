import { blankRaster, type Raster, widen } from './raster.js';

type Size = [height: number, width: number];

interface Grid {
  columns: number;
  rows: number;
  cell: Size;
  gap: number;
}

/** The size of a cell that fits any of the rasters. */
export function cellSize(rasters: Raster[]): Size {
  return rasters.reduce<Size>(
    ([height, width], raster) => [Math.max(height, raster.height), Math.max(width, raster.width)],
    [0, 0],
  );
}

/** Lays rasters out row by row on white, each at its cell's top left. */
export function joinInGrid(rasters: Raster[], { columns, rows, cell, gap }: Grid): Raster {
  const channels = rasters.reduce((most, raster) => Math.max(most, raster.channels), 1);
  const [pitchY, pitchX] = cell.map((side) => side + gap);
  const grid = blankRaster(rows * pitchY - gap, columns * pitchX - gap, channels);
  grid.data.fill(255);
  rasters.forEach((raster, index) => {
    const { data, height, width } = widen(raster, channels);
    const top = Math.floor(index / columns) * pitchY;
    const left = (index % columns) * pitchX;
    const rowBytes = width * channels;
    for (let y = 0; y < height; y++) {
      grid.data.set(
        data.subarray(y * rowBytes, (y + 1) * rowBytes),
        ((top + y) * grid.width + left) * channels,
      );
    }
  });
  return grid;
}
