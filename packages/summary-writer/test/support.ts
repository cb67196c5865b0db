import { readdirSync } from 'node:fs';
import { scratchDir } from '@pkg/harness';
import { PNG } from 'pngjs';
import { readEvents, SummaryWriter } from '../dist/index.js';

export const RENDERERS = new URL('./renderers.js', import.meta.url);

/** By default every point as it was written, so that none that is doubled can hide. */
export async function readAll(path, options = { purged: true }) {
  const events = [];
  for await (const event of readEvents(path, options)) events.push(event);
  return events;
}

/** What is in the file after `log` has used a new writer. */
export async function logged(log, options = {}) {
  const writer = new SummaryWriter({ logDir: scratchDir(), ...options });
  await log(writer);
  await writer.close();
  return readAll(writer.logDir);
}

export function eventFiles(directory) {
  return readdirSync(directory)
    .filter((name) => name.includes('tfevents'))
    .sort();
}

/** An image event's pixels as RGBA. */
export function decoded(event, index = 0) {
  const { width, height, data } = PNG.sync.read(Buffer.from(event.value.files[index]));
  const at = (y, x) => [...data.subarray(4 * (y * width + x), 4 * (y * width + x + 1))];
  return { width, height, data, at, reds: [...data].filter((_, i) => i % 4 === 0) };
}

/** Stands in for a tf.Tensor, whose memory is gone after `dispose()`. */
export function tensorLike(data, shape, dtype = 'float32') {
  return {
    shape,
    dtype,
    data: async () => data,
    dataSync: () => data,
    dispose: () => data.fill(0),
  };
}
