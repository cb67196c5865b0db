import { types } from 'node:util';
import * as v from 'valibot';
import type { Contents } from '../protocol/jobs.js';
import { type ArrayInput, isTensorLike, type TensorLike, toNdArray } from './arrays.js';
import { invalid, toRecord } from './checks.js';
import { type Checked, optionsReader } from './options.js';
import { measureCells, type Picture, toDrawings } from './pictures.js';
import { type Cell, toRows } from './text.js';

/** One label for each vector. */
export type Labels = ArrayLike<Cell> | TensorLike;

/** The options of `writer.embedding()`. */
export interface EmbeddingOptions {
  /** A label for each vector, or several such columns by name. */
  labels?: Labels | Readonly<Record<string, Labels>>;
  /** A thumbnail for each vector, as a batch or a list. They are joined into the sprite. */
  images?: ArrayInput | readonly Picture[];
}

const readOptions = optionsReader({
  labels: v.optional(v.unknown()),
  images: v.optional(v.unknown()),
});

export function checkEmbedding(input: unknown, given: unknown): Checked<Contents['embedding']> {
  const options = readOptions(given);
  const vectors = toNdArray('the vectors', input);
  if (vectors.shape.length !== 2 && vectors.data.length > 0) {
    throw invalid('the shape of the vectors', '[count, dimensions]', vectors.shape);
  }
  const content: Contents['embedding'] = { vectors };

  function expectOneEach(what: string, count: number): void {
    if (count !== vectors.shape[0]) {
      throw invalid(`the number of ${what}`, `${vectors.shape[0]}, one for each vector`, count);
    }
  }

  if (options.labels !== undefined) {
    const { labels } = options;
    const columns = isColumn(labels)
      ? [['label', labels] as const]
      : Object.entries(toRecord('the labels', labels));
    content.header = columns.map(([name]) => name);
    content.labels = columns.map(([, column]) => toColumn(column));
    for (const column of content.labels) expectOneEach('labels', column.length);
  }
  if (options.images !== undefined) {
    content.sprite = toDrawings('the images', options.images);
    expectOneEach('images', measureCells(content.sprite)[0]);
  }
  return { options, content };
}

function isColumn(labels: unknown): labels is Labels {
  return Array.isArray(labels) || types.isTypedArray(labels) || isTensorLike(labels);
}

function toColumn(labels: unknown): string[] {
  if (!isColumn(labels)) throw invalid('a column of labels', 'a list or a tensor', labels);
  return toRows('the labels', isTensorLike(labels) ? labels.dataSync() : labels).flat();
}
