import { SidelogError } from '@pkg/shared/errors';
import { isEventFileName } from '@pkg/shared/event-files';
import { callback, parseOptions } from '@pkg/shared/options';
import { describe, printable } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { classesOf } from '../data/source.js';
import { assignValues } from '../step/tensors.js';
import { isTrainee, type Variables, type Weight, WeightSet } from '../step/weights.js';
import { rememberClasses } from './known-classes.js';
import { firstWhole, loadMetadata, readSavedModel } from './load-model.js';
import { type ReadOptions, readEntries, toPlace, withModelSource } from './places.js';
import { pairByName } from './weight-names.js';

/** The options of {@link loadWeights}. */
export interface LoadWeightsOptions extends ReadOptions {
  /** The names of weights to leave as they are, such as a new head's. They go unreported. */
  skip?: RegExp;
  /** Gives the name that a stored weight has in the target. */
  rename?: (storedName: string) => string;
  /** Rejects, and changes nothing, unless all weights on both sides match. Default false. */
  strict?: boolean;
  /** Receives the line that says what did not match. By default it goes to standard error. */
  log?: (line: string) => void;
}

/** What {@link loadWeights} did, by the weights' names. */
export interface LoadReport {
  loaded: string[];
  /** Those of the target that the source does not have. */
  missing: string[];
  /** Those of the source that the target does not have. */
  unexpected: string[];
  /** Those that both have with different shapes or types, such as `float32[64,10]`. */
  mismatched: { name: string; wanted: string; found: string }[];
}

interface Stored {
  name: string;
  dtype: string;
  shape: number[];
  values: tf.TypedArray;
}

const MAX_NAMES_IN_LINE = 6;

const schema = v.strictObject({
  skip: v.optional(v.instance(RegExp)),
  rename: v.optional(callback<(name: string) => string>(), () => (name: string) => name),
  strict: v.optional(v.boolean(), false),
  log: v.optional(callback<(line: string) => void>(), () => console.warn),
  ...readEntries,
});

/**
 * Fills the weights that match by name and shape, and reports the others.
 *
 * @param target A model, or what a `Runner` takes as `variables`.
 * @param source A checkpoint, or a saved TensorFlow.js model's folder or JSON file, on disk or in S3.
 * @throws `ERR_CHECKPOINT_MISMATCH` if no weight matches.
 */
export async function loadWeights(
  target: tf.LayersModel | Variables,
  source: string | URL,
  options: LoadWeightsOptions = {},
): Promise<LoadReport> {
  const { skip, rename, strict, log } = parseOptions('loadWeights', schema, options);
  const weights = weightsOf(target);
  const place = toPlace('loadWeights', source);
  const { weights: found, metadata } = await readSource(place, options);
  const stored = found.map((each) => ({ ...each, name: rename(each.name) }));
  const pairs = pairByName(weights.map(nameOf), stored.map(nameOf));
  const isSkipped = (name: string): boolean => skip !== undefined && name.search(skip) >= 0;
  const paired = new Set(pairs.values());
  const unexpected = stored
    .map(nameOf)
    .filter((name, index) => !paired.has(index) && !isSkipped(name));

  const report: LoadReport = { loaded: [], missing: [], unexpected, mismatched: [] };
  const fills: [tf.Variable, tf.TypedArray][] = [];
  for (const [index, { name, variable }] of weights.entries()) {
    if (isSkipped(name)) continue;
    const match: Stored | undefined = stored[pairs.get(index) ?? -1];
    if (!match) report.missing.push(name);
    else if (formOf(match) !== formOf(variable))
      report.mismatched.push({ name, wanted: formOf(variable), found: formOf(match) });
    else {
      report.loaded.push(name);
      fills.push([variable, match.values]);
    }
  }

  const faults = faultsOf(report);
  if (fills.length === 0 || (strict && faults)) {
    const verdict = fills.length === 0 ? 'no weight matches' : 'not all weights match';
    const message = `loadWeights: ${verdict} in ${place}. ${faults}`;
    throw new SidelogError('ERR_CHECKPOINT_MISMATCH', printable(message));
  }
  for (const [variable, values] of fills) assignValues(variable, values);
  // A model that keeps any weight of its own, such as a new head, may be for other classes.
  if (target instanceof tf.LayersModel)
    rememberClasses(target, fills.length === weights.length ? classesOf(metadata) : undefined);
  if (faults)
    log(printable(`Loaded ${fills.length} of ${weights.length} weights from ${place}. ${faults}`));
  return report;
}

function weightsOf(target: tf.LayersModel | Variables): Weight[] {
  if (target instanceof tf.LayersModel) return new WeightSet(target).all;
  const parts = Object.values(Object(target));
  if (parts.length > 0 && parts.every(isTrainee)) return new WeightSet(undefined, target).all;
  throw new SidelogError(
    'ERR_INVALID_ARGUMENT',
    `loadWeights: expected a model, or variables and models in a list or by name; got ${describe(target)}`,
  );
}

function readSource(
  place: string,
  options: ReadOptions,
): Promise<{ weights: Stored[]; metadata: unknown }> {
  // Skips event files, in case the user gave a whole run's directory by mistake.
  const isNeeded = (name: string): boolean => !isEventFileName(name);
  return withModelSource(place, options, isNeeded, async ({ folder, modelFile, isCheckpoint }) => {
    if (!isCheckpoint) {
      const artifacts = await readSavedModel(place, modelFile);
      return { weights: await decode(artifacts), metadata: artifacts.userDefinedMetadata };
    }
    const { readCheckpoint } = await import('./worker/files.js');
    const { result } = await firstWhole([place], () => readCheckpoint(folder));
    return { weights: result.snapshot.weights, metadata: await loadMetadata(folder) };
  });
}

/** TensorFlow.js undoes any quantisation, and gives tensors. */
async function decode({
  weightData = [],
  weightSpecs = [],
}: tf.io.ModelArtifacts): Promise<Stored[]> {
  // Nested models may repeat a name, and decoded tensors are keyed by name, so each gets a number.
  const numbered = weightSpecs.map((spec, index) => ({ ...spec, name: String(index) }));
  const tensors = tf.io.decodeWeights(weightData, numbered);
  try {
    return await Promise.all(
      weightSpecs.map(async ({ name, dtype, shape }, index) => ({
        name,
        dtype,
        shape,
        values: await tensors[index].data(),
      })),
    );
  } finally {
    tf.dispose(tensors);
  }
}

function faultsOf({ missing, unexpected, mismatched }: LoadReport): string {
  const lists = {
    'Not stored': missing,
    'Of another shape': mismatched.map(
      ({ name, wanted, found }) => `${name} (${found}, not ${wanted})`,
    ),
    'Not used': unexpected,
  };
  return Object.entries(lists)
    .filter(([, names]) => names.length > 0)
    .map(([title, names]) => {
      const more =
        names.length > MAX_NAMES_IN_LINE ? ` and ${names.length - MAX_NAMES_IN_LINE} more` : '';
      return `${title}: ${names.slice(0, MAX_NAMES_IN_LINE).join(', ')}${more}`;
    })
    .join('. ');
}

function nameOf({ name }: { name: string }): string {
  return name;
}

function formOf({ dtype, shape }: { dtype: string; shape: number[] }): string {
  return `${dtype}[${shape}]`;
}
