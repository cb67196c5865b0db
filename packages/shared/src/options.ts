import { types } from 'node:util';
import * as v from 'valibot';
import { SidelogError } from './errors.js';
import { describe } from './text.js';

/**
 * Checks an options object against a `v.strictObject` schema and fills in its defaults.
 *
 * @param owner What the options belong to, as the error message should name it.
 */
export function parseOptions<Schema extends v.GenericSchema>(
  owner: string,
  schema: Schema,
  options: unknown,
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, options);
  if (result.success) return result.output;
  // A misspelt name explains a missing one, so it is the better thing to report.
  const issue = result.issues.find(isUnknownName) ?? result.issues[0];
  throw new SidelogError('ERR_INVALID_OPTION', `${owner}: ${explain(issue, schema)}`);
}

function isUnknownName(issue: v.BaseIssue<unknown>): boolean {
  return issue.type === 'strict_object' && issue.expected === 'never';
}

function explain(issue: v.BaseIssue<unknown>, schema: v.GenericSchema): string {
  const name = v.getDotPath(issue);
  if (name === null) return `expected an options object, got ${describe(issue.input)}`;
  if (isUnknownName(issue)) {
    const known = 'entries' in schema && issue.path?.length === 1 ? schema.entries : undefined;
    const hint = known ? `; the options are ${Object.keys(known).join(', ')}` : '';
    return `unknown option ${describe(name)}${hint}`;
  }
  if (issue.input === undefined) return `the option ${name} is required`;
  // Valibot's own messages start with "Invalid"; a schema's own message says what it expects.
  const expected = issue.message.startsWith('Invalid')
    ? (issue.expected ?? `a valid ${issue.type.replaceAll('_', ' ')}`)
    : issue.message;
  return `the option ${name} must be ${expected}, got ${describe(issue.input)}`;
}

/** The schema of a whole number within bounds. */
export function integer(
  min: number,
  max: number = Number.MAX_SAFE_INTEGER,
): v.GenericSchema<number> {
  const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
  return v.custom<number>(
    (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
    `a whole number ${range}`,
  );
}

/** Whether a value holds names and values: an object of any class, or a Map, but no other collection. */
export function isRecord(value: unknown): value is object {
  return (
    types.isMap(value) ||
    (typeof value === 'object' && value !== null && !(Symbol.iterator in value))
  );
}

/** The schema of a function, which keeps the signature that the caller names. */
export function callback<Fn extends (...args: never[]) => unknown>(): v.GenericSchema<Fn> {
  return v.custom<Fn>((value) => typeof value === 'function', 'a function');
}
