import { describe } from '@pkg/shared/text';
import { isSameClass } from '../data/picture-files.js';
import {
  classesOf,
  type DataSource,
  isDataset,
  isEndless,
  isSource,
  notData,
} from '../data/source.js';
import { isPlainObject } from '../step/tensors.js';
import { refuse, type ValData } from './options.js';

/** One source to validate on. A lone one has no name. */
export interface ValSet {
  readonly name: string | undefined;
  readonly source: DataSource<unknown>;
}

/** The key of a set's metric among the metrics of all sets. */
export function metricKey(set: string | undefined, key: string): string {
  return set === undefined ? key : `${set}/${key}`;
}

/** @param classes The classes that the model was or will be trained on, if they are known. */
export function toValSets(
  data: ValData<unknown> | undefined,
  classes: readonly string[] | undefined,
): ValSet[] {
  if (data === undefined || data === null) return [];
  const parts: unknown[] = data instanceof Map ? [...data.values()] : [data].flat();
  if (parts[0] !== data && parts.some(isDataset))
    throw refuse('several validation sets go in an object by name, such as { clean, noisy }');
  const isNamed = isPlainObject(data) && !(Symbol.iterator in data || Symbol.asyncIterator in data);
  const sets: ValSet[] = isNamed
    ? Object.entries(data).map(([name, source]) => ({ name, source }))
    : [{ name: undefined, source: data as DataSource<unknown> }];
  if (sets.length === 0) throw refuse('the validation data is an object with no set in it');
  for (const set of sets) {
    // Otherwise this would be found only at the first validation, after an epoch of training.
    if (!isSource(set.source)) throw notData(`The ${labelOf(set)}`, set.source);
    if (isEndless(set.source))
      throw refuse(`the ${labelOf(set)} is endless; leave out its repeat()`);
    checkClasses(set, classes ?? classesOf(sets[0].source));
  }
  return sets;
}

/** How an error names a set. */
export function labelOf({ name }: ValSet): string {
  return name === undefined ? 'validation data' : `validation data ${describe(name)}`;
}

/**
 * A folder that lacks a class numbers the later classes differently, and every metric would be
 * wrong.
 */
function checkClasses(set: ValSet, known: readonly string[] | undefined): void {
  const own = classesOf(set.source);
  if (!own || !known) return;
  const odd = own.findIndex(
    (name, index) => index >= known.length || !isSameClass(name, known[index]),
  );
  if (odd < 0) return;
  const theirs = odd < known.length ? describe(known[odd]) : 'unknown';
  throw refuse(
    `class ${odd} is ${describe(own[odd])} in the ${labelOf(set)}, but ${theirs} to the model. ` +
      'Give imageFolder the option classes, such as classes: train.classes',
  );
}
