import { inspect } from 'node:util';
import type { Contents, HParamValue } from '../protocol/jobs.js';
import { isTensorLike, sizeOf } from './arrays.js';
import { invalid, isPlainObject, toRecord } from './checks.js';

const MAX_DEPTH = 16;

/** Reads hyperparameters. Nested objects become dotted names, and other values become text. */
export function toHParams(record: unknown): Contents['hparams'] {
  return { values: flatten(record, '', 0) };
}

function flatten(record: unknown, prefix: string, depth: number): [string, HParamValue][] {
  if (depth > MAX_DEPTH) throw invalid(prefix, `nested at most ${MAX_DEPTH} deep`, record);
  return Object.entries(toRecord('the hyperparameters', record)).flatMap(
    ([name, value]): [string, HParamValue][] => {
      if (value === undefined) return [];
      if (isPlainObject(value) && !isTensorLike(value))
        return flatten(value, `${prefix}${name}.`, depth + 1);
      return [[`${prefix}${name}`, toValue(value)]];
    },
  );
}

/** Any value as one of the three types that TensorBoard's tables can show. */
export function toValue(value: unknown): HParamValue {
  if (typeof value === 'string' || typeof value === 'boolean') return value;
  if (isTensorLike(value) && sizeOf(value.shape) === 1) return toValue(value.dataSync()[0]);
  // The dashboard's JSON has no NaN or Infinity, so those are shown as text.
  if (Number.isFinite(value)) return value as number;
  if (typeof value === 'bigint')
    return Number.isSafeInteger(Number(value)) ? Number(value) : `${value}`;
  return inspect(value, { depth: 4, breakLength: Number.POSITIVE_INFINITY, compact: true });
}

export function toOutcome(status: unknown): Contents['outcome'] {
  if (status === 'success' || status === 'failure') return { status };
  throw invalid('the outcome', "'success' or 'failure'", status);
}
