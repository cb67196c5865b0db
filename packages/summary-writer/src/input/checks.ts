// Checks of single arguments. Their errors get the call's kind and tag added by the writer.
import { types } from 'node:util';
import { SidelogError } from '@pkg/shared/errors';
import { isRecord } from '@pkg/shared/options';
import { describe } from '@pkg/shared/text';
import { LIMITS } from '../protocol/limits.js';

/** The error for a wrong argument. */
export function invalid(what: string, expected: string, got: unknown): SidelogError {
  return new SidelogError(
    'ERR_INVALID_ARGUMENT',
    `${what} must be ${expected}, got ${describe(got)}`,
  );
}

/** Refuses a size that is past its limit. */
export function checkLimit(what: string, size: number, limit: number): void {
  if (size > limit) {
    throw new SidelogError('ERR_TOO_LARGE', `${size} ${what} is past the limit of ${limit}`);
  }
}

export function checkTag(tag: unknown): void {
  if (typeof tag !== 'string' || tag === '') throw invalid('the tag', 'a non-empty string', tag);
  checkLimit('characters in the tag', tag.length, LIMITS.tagLength);
}

/** A step: any whole number that a JavaScript number holds exactly. */
export type Step = number | bigint;

export function toStep(step: Step): number {
  const number = typeof step === 'bigint' ? Number(step) : step;
  if (!Number.isSafeInteger(number)) throw invalid('the step', 'a whole number below 2^53', step);
  return number;
}

/** Whether a value is an object literal or the like, and not a list or an instance of a class. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** A record, a class instance or a Map, as an object whose own keys are the names. */
export function toRecord(what: string, given: unknown): Record<string, unknown> {
  if (!isRecord(given)) throw invalid(what, 'an object of names and values', given);
  return types.isMap(given) ? Object.fromEntries(given) : (given as Record<string, unknown>);
}
