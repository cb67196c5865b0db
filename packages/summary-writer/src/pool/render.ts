import { describe } from '@pkg/shared/text';
import { toDrawings } from '../input/pictures.js';
import type { Job } from '../protocol/jobs.js';

/** Calls a user's renderer, and returns an image job for its result. */
export async function render(job: Job<'render'>): Promise<Job<'image'>> {
  const { module, export: name, data, arrangement } = job.content;
  const renderer: unknown = (await import(module))[name];
  if (typeof renderer !== 'function') {
    throw new Error(`${module} exports no function named ${describe(name)}`);
  }
  const result: unknown = await renderer(data);
  const drawings = toDrawings("the renderer's result", Array.isArray(result) ? result : [result]);
  return { ...job, kind: 'image', content: { drawings, arrangement } };
}
