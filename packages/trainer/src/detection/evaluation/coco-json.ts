// COCO's two JSON forms, and their boxes as columns of numbers.
import { readFile } from 'node:fs/promises';
import { messageOf, SidelogError } from '@pkg/shared/errors';
import { describe, printable } from '@pkg/shared/text';

type Id = number | string;

/** A box in either form: x, y, width and height, in pixels. */
interface CocoBox {
  image_id: Id;
  category_id: Id;
  bbox: readonly number[];
}

/** A ground-truth object. */
export interface CocoObject extends CocoBox {
  /** The area that decides whether it is small, medium or large. The default is the box's. */
  area?: number;
  iscrowd?: number | boolean;
}

/** An annotation file. Other keys are passed over. */
export interface CocoAnnotations {
  images: readonly { id: Id }[];
  categories: readonly { id: Id; name?: string }[];
  annotations: readonly CocoObject[];
}

/** One entry of a results file. */
export interface CocoResult extends CocoBox {
  score: number;
}

/** Boxes as columns, with their indexes sorted by category, then by image, then in input order. */
export interface Boxes {
  /** Four numbers for each. */
  readonly bbox: Float64Array;
  /** The index of each box's image, with the images sorted by id. */
  readonly image: Int32Array;
  readonly byCategory: Int32Array[];
}

/** Gives a value as it is, and reads it from its file if it is a path or URL. */
export async function fromJson<Value extends object>(given: Value | string | URL): Promise<Value> {
  if (typeof given !== 'string' && !(given instanceof URL)) return given;
  try {
    // Unlike `toString`, a decoder drops a byte-order mark.
    return JSON.parse(new TextDecoder().decode(await readFile(given)));
  } catch (cause) {
    throw refuse(`cannot read ${describe(String(given))}: ${printable(messageOf(cause))}`);
  }
}

export function checkForms(truth: CocoAnnotations, results: readonly CocoResult[]): void {
  const lists = ['images', 'categories', 'annotations'] as const;
  const lacking = lists.find((name) => !Array.isArray(truth?.[name]));
  if (lacking)
    throw refuse(`the annotations must have a list of ${lacking}, got ${describe(truth)}`);
  if (!Array.isArray(results)) throw refuse(`the results must be a list, got ${describe(results)}`);
}

/** Maps each id to its index in sorted order. */
export function placesOf(entries: readonly { id: Id }[]): Map<Id, number> {
  const ids = [...new Set(entries.map(({ id }) => id))].sort((a, b) => (a < b ? -1 : 1));
  return new Map(ids.map((id, place) => [id, place]));
}

/** As in pycocotools, a box of an unknown category is left out, and so is an object of an unknown image. */
export function toBoxes(
  kind: 'annotation' | 'result',
  entries: readonly (CocoObject | CocoResult)[],
  images: Map<Id, number>,
  categories: Map<Id, number>,
): Boxes {
  const bbox = new Float64Array(4 * entries.length);
  const image = new Int32Array(entries.length);
  const byCategory = Array.from(categories, (): number[] => []);
  for (let index = 0; index < entries.length; index++) {
    const entry = entries[index];
    const isWhole =
      entry?.bbox?.length === 4 &&
      entry.bbox.every(Number.isFinite) &&
      (kind === 'annotation' || isScore((entry as CocoResult).score));
    if (!isWhole) {
      const score = kind === 'result' ? ' and a score' : '';
      throw refuse(
        `${kind} ${index} needs a bbox of four finite numbers${score}, got ${describe(entry)}`,
      );
    }
    const place = images.get(entry.image_id);
    if (place === undefined && kind === 'result')
      throw refuse(
        `result ${index} is of the image ${describe(entry.image_id)}, which the annotations lack`,
      );
    if (place === undefined) continue;
    for (let side = 0; side < 4; side++) bbox[4 * index + side] = entry.bbox[side];
    image[index] = place;
    byCategory[categories.get(entry.category_id) ?? categories.size]?.push(index);
  }
  const byImage = (a: number, b: number): number => image[a] - image[b];
  return { bbox, image, byCategory: byCategory.map((all) => Int32Array.from(all.sort(byImage))) };
}

function isScore(score: unknown): boolean {
  return typeof score === 'number' && !Number.isNaN(score);
}

function refuse(fault: string): SidelogError {
  return new SidelogError('ERR_INVALID_DATA', `cocoEvaluate: ${fault}`);
}
