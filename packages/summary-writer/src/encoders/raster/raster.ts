/** An image as bytes, row by row: grey, RGB or RGBA. */
export interface Raster {
  data: Uint8Array;
  height: number;
  width: number;
  channels: number;
}

export function blankRaster(height: number, width: number, channels: number): Raster {
  return { data: new Uint8Array(height * width * channels), height, width, channels };
}

/** The raster with at least this many channels. It is not copied if it has them already. */
export function widen(raster: Raster, channels: number): Raster {
  if (raster.channels >= channels) return raster;
  const wide = blankRaster(raster.height, raster.width, channels);
  const { data: from, channels: stride } = raster;
  const to = wide.data.fill(255);
  const next = stride === 1 ? 0 : 1;
  for (let i = 0, j = 0; i < from.length; i += stride, j += channels) {
    to[j] = from[i];
    to[j + 1] = from[i + next];
    to[j + 2] = from[i + 2 * next];
  }
  return wide;
}

/** The raster scaled by nearest neighbour. It is not copied if the factor is 1. */
export function resize(raster: Raster, factor: number): Raster {
  if (factor === 1) return raster;
  const { data: from, channels } = raster;
  const [height, width] = [raster.height, raster.width].map((side) =>
    Math.max(1, Math.round(side * factor)),
  );
  const scaled = blankRaster(height, width, channels);
  for (let y = 0, j = 0; y < height; y++) {
    const row = Math.floor((y * raster.height) / height) * raster.width;
    for (let x = 0; x < width; x++) {
      const i = (row + Math.floor((x * raster.width) / width)) * channels;
      for (let channel = 0; channel < channels; channel++) scaled.data[j++] = from[i + channel];
    }
  }
  return scaled;
}
