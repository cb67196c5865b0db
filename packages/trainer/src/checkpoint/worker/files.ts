import { createHash } from 'node:crypto';
import { mkdir, open, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import { decode, encode } from 'cbor2';
import { readManifest } from '../folder.js';
import {
  FORMAT_VERSION,
  type Lineage,
  MANIFEST,
  type Manifest,
  MODEL,
  type Snapshot,
  STATE,
  type StoredWeight,
  WEIGHTS,
} from '../format.js';

/** Node reads and hashes no more than this at once. */
const MAX_FILE_BYTES = 2 ** 31 - 1;
const ARRAYS = { float32: Float32Array, int32: Int32Array, bool: Uint8Array };

/** The state file leaves out what the other two files hold. */
type State = Omit<Snapshot, 'model' | 'weights'> & { weights: Omit<StoredWeight, 'values'>[] };

/** Writes a checkpoint so that it appears whole or not at all, even across a power cut. */
export async function writeCheckpoint(
  path: string,
  snapshot: Snapshot,
  lineage: Lineage,
): Promise<void> {
  const { model, weights, ...rest } = snapshot;
  const { iter, epoch } = snapshot.progress;
  assertFinite(weights, iter);
  const state: State = { ...rest, weights: weights.map(({ values: _, ...weight }) => weight) };
  const contents: Record<string, string | Uint8Array> = {
    [WEIGHTS]: Buffer.concat(
      weights.map(({ values }) => Buffer.from(values.buffer, values.byteOffset, values.byteLength)),
    ),
    [STATE]: encode(state),
    ...(model && { [MODEL]: modelJson(model.topology, weights.slice(0, model.weightCount)) }),
  };
  if (Object.values(contents).some(({ length }) => length > MAX_FILE_BYTES)) {
    throw new SidelogError(
      'ERR_CHECKPOINT',
      'A checkpoint holds at most 2 GiB of weights, and 2 GiB of optimizer and hook state',
    );
  }
  const files = Object.fromEntries(
    Object.entries(contents).map(([name, data]) => [name, sha256(data)]),
  );
  const { valMetrics } = snapshot;
  const manifest: Manifest = {
    version: FORMAT_VERSION,
    iter,
    epoch,
    valMetrics,
    ...lineage,
    files,
  };
  contents[MANIFEST] = `${JSON.stringify(manifest, null, 2)}\n`;

  const draft = `${path}.tmp`;
  try {
    await mkdir(draft, { recursive: true });
    for (const [name, data] of Object.entries(contents)) {
      await writeFile(join(draft, name), data, { flush: true });
    }
    await syncDirectory(draft);
    await rename(draft, path);
    await syncDirectory(dirname(path));
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

/** Reads a checkpoint, and throws if it does not match its manifest. */
export async function readCheckpoint(
  path: string,
): Promise<{ snapshot: Snapshot; lineage: Lineage }> {
  const { files, kept, best } = await readManifest(path);
  const read = async (name: string): Promise<Uint8Array> => {
    const bytes = new Uint8Array(await readFile(join(path, name)));
    if (sha256(bytes) !== files[name]) throw new Error(`${name} does not match its checksum`);
    return bytes;
  };
  if (MODEL in files) await read(MODEL);
  const state = decode<State>(await read(STATE));
  const bytes = await read(WEIGHTS);
  let end = 0;
  const weights = state.weights.map((weight) => {
    const Values = ARRAYS[weight.dtype];
    const start = end;
    end += weight.shape.reduce((product, length) => product * length, Values.BYTES_PER_ELEMENT);
    return { ...weight, values: new Values(bytes.slice(start, end).buffer) };
  });
  return { snapshot: { ...state, weights }, lineage: { kept: [...kept], best } };
}

/** Removes a checkpoint without ever leaving a part of it under its name. */
export async function removeCheckpoint(path: string): Promise<void> {
  await rename(path, `${path}.tmp`);
  await rm(`${path}.tmp`, { recursive: true });
}

/** A step's loss is computed before its update, so a finite loss does not vouch for the weights. */
function assertFinite(weights: StoredWeight[], iter: number): void {
  const broken = weights.find(
    ({ trainable, values, trainingValues = values }) =>
      trainable && !trainingValues.every(Number.isFinite),
  );
  if (!broken) return;
  throw new SidelogError(
    'ERR_NOT_FINITE',
    `The weight ${describe(broken.name)} is not finite after iteration ${iter}, so it was not saved. Lower the learning rate or set clipNorm`,
  );
}

function modelJson(topology: string, weights: StoredWeight[]): string {
  const specs = weights.map(({ name, shape, dtype }) => ({ name, shape, dtype }));
  return JSON.stringify({
    format: 'layers-model',
    generatedBy: 'sidelog',
    modelTopology: JSON.parse(topology),
    weightsManifest: [{ paths: [WEIGHTS], weights: specs }],
  });
}

function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}

async function syncDirectory(path: string): Promise<void> {
  // Windows cannot open a directory.
  if (process.platform === 'win32') return;
  const directory = await open(path);
  await directory.sync().finally(() => directory.close());
}
