import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir, open, readFile, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { MessageChannel } from 'node:worker_threads';
import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import { decode } from 'cbor2';
import { readManifest, readVerified } from '../folder.js';
import {
  FORMAT_VERSION,
  type Lineage,
  MANIFEST,
  type Manifest,
  METADATA,
  MODEL,
  type Snapshot,
  STATE,
  type StoredWeight,
  WEIGHTS,
} from '../format.js';
import { bytesOf, cborPieces } from './cbor-pieces.js';

/** Node reads and hashes no more than this at once. */
const MAX_FILE_BYTES = 2 ** 31 - 1;
/** Files are hashed and written this much at a time, so that the thread's timers keep running. */
const CHUNK_BYTES = 2 ** 22;
const ARRAYS = { float32: Float32Array, int32: Int32Array, bool: Uint8Array };

/** The state file leaves out what the other files hold. */
type State = Omit<Snapshot, 'model' | 'weights' | 'metadata'> & {
  weights: Omit<StoredWeight, 'values'>[];
};

/** Writes a checkpoint so that it appears whole or not at all, even across a power cut. */
export async function writeCheckpoint(
  path: string,
  snapshot: Snapshot,
  lineage: Lineage,
): Promise<void> {
  const { model, weights, metadata, ...rest } = snapshot;
  const { iter, epoch } = snapshot.progress;
  assertFinite(weights, iter);
  const state: State = { ...rest, weights: weights.map(({ values: _, ...weight }) => weight) };
  const contents: Record<string, Uint8Array[]> = {
    [WEIGHTS]: weights.map(({ values }) => bytesOf(values)),
    [STATE]: [...cborPieces(state)],
    ...(model && {
      [MODEL]: [
        Buffer.from(modelJson(model.topology, weights.slice(0, model.weightCount), metadata)),
      ],
    }),
    ...(metadata && { [METADATA]: [Buffer.from(metadata)] }),
  };
  const sizes = Object.values(contents).map((pieces) =>
    pieces.reduce((sum, { length }) => sum + length, 0),
  );
  if (Math.max(...sizes) > MAX_FILE_BYTES) {
    throw new SidelogError(
      'ERR_CHECKPOINT',
      'A checkpoint holds at most 2 GiB of weights, and 2 GiB of optimizer and hook state',
    );
  }

  const draft = `${path}.tmp`;
  try {
    await mkdir(draft, { recursive: true });
    const digests = Object.entries(contents).map(async ([name, pieces]) => [
      name,
      await writePieces(join(draft, name), pieces),
    ]);
    const manifest: Manifest = {
      version: FORMAT_VERSION,
      iter,
      epoch,
      valMetrics: snapshot.valMetrics,
      kept: [basename(path)],
      ...lineage,
      files: Object.fromEntries(await Promise.all(digests)),
    };
    await writePieces(join(draft, MANIFEST), [
      Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`),
    ]);
    await syncDirectory(draft);
    await rename(draft, path);
    await syncDirectory(dirname(path));
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  free(Object.values(contents).flat());
}

/** Reads a checkpoint, and throws if it does not match its manifest. */
export async function readCheckpoint(
  path: string,
): Promise<{ snapshot: Snapshot; lineage: Lineage }> {
  const manifest = await readManifest(path);
  const read = async (name: string): Promise<Uint8Array> =>
    bytesOf(await readVerified(path, name, manifest));
  for (const name of [MODEL, METADATA]) if (name in manifest.files) await read(name);
  const state = decode<State>(await read(STATE));
  const bytes = await read(WEIGHTS);
  let end = 0;
  const weights = state.weights.map((weight) => {
    const Values = ARRAYS[weight.dtype];
    const start = end;
    end += weight.shape.reduce((product, length) => product * length, Values.BYTES_PER_ELEMENT);
    return { ...weight, values: new Values(bytes.slice(start, end).buffer) };
  });
  const { run, best, damaged, keepLast } = manifest;
  return { snapshot: { ...state, weights }, lineage: { run, best, damaged, keepLast } };
}

/** Removes one of the run's checkpoints, without ever leaving a part of it under its name. */
export async function removeCheckpoint(path: string, run: string | undefined): Promise<void> {
  // The user may have removed it already.
  const manifest = await readFile(join(path, MANIFEST), 'utf8').catch(() => '');
  if (!belongsTo(manifest, run)) return;
  await rename(path, `${path}.tmp`);
  await rm(`${path}.tmp`, { recursive: true });
}

/** Whether a manifest is certain to be one of this run's. Nothing else is ever pruned. */
export function belongsTo(manifest: string, run: string | undefined): boolean {
  try {
    return (JSON.parse(manifest) as Manifest).run === run;
  } catch {
    return false;
  }
}

/**
 * A step's loss is computed before its update, so a finite loss does not prove that the weights are
 * finite.
 */
function assertFinite(weights: StoredWeight[], iter: number): void {
  const broken = weights.find(
    ({ trainable, values, trainingValues = values }) => trainable && !areFinite(trainingValues),
  );
  if (!broken) return;
  throw new SidelogError(
    'ERR_NOT_FINITE',
    `The weight ${describe(broken.name)} is not finite after iteration ${iter}, so it was not saved. Lower the learning rate or set clipNorm`,
  );
}

function modelJson(topology: string, weights: StoredWeight[], metadata?: string): string {
  const specs = weights.map(({ name, shape, dtype }) => ({ name, shape, dtype }));
  return JSON.stringify({
    format: 'layers-model',
    generatedBy: 'sidelog',
    modelTopology: JSON.parse(topology),
    weightsManifest: [{ paths: [WEIGHTS], weights: specs }],
    userDefinedMetadata: metadata && JSON.parse(metadata),
  });
}

function areFinite(values: StoredWeight['values']): boolean {
  for (let index = 0; index < values.length; index++)
    if (!Number.isFinite(values[index])) return false;
  return true;
}

/** Writes a file through to the disk, and gives its SHA-256. */
async function writePieces(path: string, pieces: Uint8Array[]): Promise<string> {
  const hash = createHash('sha256');
  function* chunks(): Generator<Uint8Array> {
    for (const piece of pieces) {
      for (let start = 0; start < piece.length; start += CHUNK_BYTES) {
        const chunk = piece.subarray(start, start + CHUNK_BYTES);
        hash.update(chunk);
        yield chunk;
      }
    }
  }
  await pipeline(chunks, createWriteStream(path, { flush: true, highWaterMark: 2 * CHUNK_BYTES }));
  return hash.digest('hex');
}

/**
 * Frees large buffers by transferring them to a closed port, since an idle thread collects no
 * garbage.
 */
function free(pieces: Uint8Array[]): void {
  const large = pieces
    .map(({ buffer }) => buffer)
    .filter(({ byteLength }) => byteLength > Buffer.poolSize);
  const { port1, port2 } = new MessageChannel();
  port2.close();
  port1.postMessage(undefined, [...new Set(large)] as ArrayBuffer[]);
  port1.close();
}

async function syncDirectory(path: string): Promise<void> {
  // Windows cannot open a directory.
  if (process.platform === 'win32') return;
  const directory = await open(path);
  await directory.sync().finally(() => directory.close());
}
