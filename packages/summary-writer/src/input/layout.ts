import { parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import type { Contents } from '../protocol/jobs.js';

const chart = v.union(
  [
    v.strictObject({ title: v.string(), tags: v.array(v.union([v.string(), v.instance(RegExp)])) }),
    v.strictObject({
      title: v.string(),
      margin: v.strictObject({ value: v.string(), lower: v.string(), upper: v.string() }),
    }),
  ],
  '{ title, tags } or { title, margin: { value, lower, upper } }',
);
const schema = v.strictObject({
  categories: v.array(
    v.strictObject({ title: v.string(), charts: v.array(chart), closed: v.optional(v.boolean()) }),
  ),
});

export function toLayout(categories: unknown): Contents['layout'] {
  return parseOptions('bad input', schema, { categories });
}
