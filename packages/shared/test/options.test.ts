import * as v from 'valibot';
import { expect, test } from 'vitest';
import { integer, parseOptions } from '../dist/options.js';

const schema = v.strictObject({ name: v.string(), size: v.optional(integer(1), 4) });

test('fills in defaults', () => {
  expect(parseOptions('Thing', schema, { name: 'a' })).toEqual({ name: 'a', size: 4 });
});

test.each([
  [{ Name: 'a' }, "Thing: unknown option 'Name'; the options are name, size"],
  [{}, 'Thing: the option name is required'],
  [{ name: 1 }, 'Thing: the option name must be string, got 1'],
  [
    { name: 'a', size: 0.5 },
    'Thing: the option size must be a whole number of at least 1, got 0.5',
  ],
  ['a', "Thing: expected an options object, got 'a'"],
])('explains %j', (options, message) => {
  expect(() => parseOptions('Thing', schema, options)).toThrow(message);
});
