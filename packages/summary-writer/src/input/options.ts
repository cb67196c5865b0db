import { types } from 'node:util';
import { parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';

/** What every logging call accepts. */
export interface LogOptions {
  /** When it happened: a `Date`, or seconds since the Unix epoch. The default is now. */
  wallTime?: number | Date;
  /** Markdown for the card's info button. TensorBoard keeps what a tag's first point says. */
  description?: string;
}

// 1e11 seconds is past the year 5000, while 1e11 milliseconds is 1973.
const MAX_WALL_TIME = 1e11;

function isWallTime(value: unknown): boolean {
  if (types.isDate(value)) return !Number.isNaN(value.getTime());
  return typeof value === 'number' && value >= 0 && value < MAX_WALL_TIME;
}

const common = {
  wallTime: v.optional(
    v.custom<number | Date>(isWallTime, 'a Date or seconds (not milliseconds) since the epoch'),
  ),
  description: v.optional(v.string()),
};

/** Reads one kind of call's options, or gives their defaults. */
export type OptionsReader<Parsed> = (options: unknown) => LogOptions & Parsed;

/** Makes the reader of the options that a kind of call has besides {@link LogOptions}. */
export function optionsReader<Entries extends v.ObjectEntries>(
  entries: Entries,
): OptionsReader<v.InferOutput<v.StrictObjectSchema<Entries, undefined>>> {
  const schema = v.strictObject({ ...common, ...entries });
  const defaults = parseOptions('bad options', schema, {});
  return (options) =>
    (options === undefined ? defaults : parseOptions('bad options', schema, options)) as never;
}

export const readLogOptions: OptionsReader<unknown> = optionsReader({});

/** A call's checked arguments. */
export interface Checked<Content> {
  content: Content;
  options: LogOptions;
}

/** The wall time that a call is logged with, in seconds. */
export function wallTimeOf({ wallTime }: LogOptions): number {
  return typeof wallTime === 'number' ? wallTime : (wallTime?.getTime() ?? Date.now()) / 1000;
}
