// TensorFlow.js knows `file://` URLs only through its native package, and plain paths not at all.
import { mkdir, readFile, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import * as tf from '@tensorflow/tfjs';

const SCHEME = 'file://';
/** Matches a URL. A scheme needs two letters or more, because one letter is a Windows drive. */
const ANY_SCHEME = /^([a-z][\w+.-]+:\/\/|data:|blob:)/i;
const USUAL_NAME = 'model.json';

/** Lets `model.save` and `tf.loadLayersModel` take a path, with or without `file://`. */
export function addFileUrls(): void {
  const router = ((url: unknown): tf.io.IOHandler | null => {
    if (typeof url !== 'string') return null;
    // Two handlers for one URL are an error, and the native package may be loaded later.
    const isOurs = url.startsWith(SCHEME)
      ? !tf.findBackendFactory('tensorflow')
      : !ANY_SCHEME.test(url);
    if (!isOurs) return null;
    const path = url.startsWith(SCHEME) ? url.slice(SCHEME.length) : url;
    const file = /\.json$/i.test(path) ? path : join(path, USUAL_NAME);
    return { save: (artifacts) => save(file, artifacts), load: () => readModelFiles(file) };
  }) as Parameters<typeof tf.io.registerSaveRouter>[0];
  tf.io.registerSaveRouter(router);
  tf.io.registerLoadRouter(router);
}

/** The native package's handler of `file://` URLs. */
interface NativeHandler {
  path: string | string[];
  load(): Promise<tf.io.ModelArtifacts>;
}

let hasChangedNative = false;

/** Lets the native package, once it is loaded, read a model from the folder that it was saved to. */
export function loadFoldersOnNative(): void {
  if (hasChangedNative || !tf.findBackendFactory('tensorflow')) return;
  const [handler] = tf.io.getLoadHandlers(SCHEME);
  // A native package with its own copy of TensorFlow.js shares its backend, but not its handler.
  if (!handler) return;
  hasChangedNative = true;
  const prototype: NativeHandler = Object.getPrototypeOf(handler);
  const { load } = prototype;
  prototype.load = async function (this: NativeHandler) {
    const { path } = this;
    // Two paths name a model in the old binary format, which only the native package reads.
    if (Array.isArray(path)) return load.call(this);
    return readModelFiles((await stat(path)).isDirectory() ? join(path, USUAL_NAME) : path);
  };
}

async function save(file: string, artifacts: tf.io.ModelArtifacts): Promise<tf.io.SaveResult> {
  const { weightData = [], weightSpecs = [], ...model } = artifacts;
  const [folder, name] = [dirname(file), basename(file)];
  // Models that share a folder must not share their weights.
  const weightsName = name === USUAL_NAME ? 'weights.bin' : `${name}.weights.bin`;
  const weightsManifest = [{ paths: [weightsName], weights: weightSpecs }];
  await mkdir(folder, { recursive: true });
  await writeFile(
    join(folder, weightsName),
    [weightData].flat().map((buffer) => new Uint8Array(buffer)),
  );
  await writeFile(file, JSON.stringify({ ...model, weightsManifest }));
  return { modelArtifactsInfo: tf.io.getModelArtifactsInfoForJSON(artifacts) };
}

/** Reads a model's JSON file alone. */
export async function readModelJson(file: string): Promise<tf.io.ModelJSON> {
  const json = JSON.parse(new TextDecoder().decode(await readFile(file)));
  if (json?.modelTopology || json?.weightsManifest) return json;
  throw new Error(`${basename(file)} is not a model's JSON file`);
}

/** Reads a model's JSON file and the weight files that it names. */
export async function readModelFiles(file: string): Promise<tf.io.ModelArtifacts> {
  return tf.io.getModelArtifactsForJSON(await readModelJson(file), async (manifest) => {
    const paths = manifest.flatMap((group) => group.paths);
    const shards = await Promise.all(paths.map((path) => readFile(join(dirname(file), path))));
    return [tf.io.getWeightSpecs(manifest), shards.map((shard) => new Uint8Array(shard).buffer)];
  });
}
