// The pool's entry: one job in, one framed record out.
import { messageOf } from '@pkg/shared/errors';
import { encodeJob } from '../encoders/encode-job.js';
import type { Encoded, Job } from '../protocol/jobs.js';

export interface EncodeTask {
  job: Job;
  directory: string;
}

export type EncodeResult = Encoded | { failure: string };

export default async function encode({ job, directory }: EncodeTask): Promise<EncodeResult> {
  try {
    const ready = job.kind === 'render' ? await (await import('./render.js')).render(job) : job;
    // The record is copied back, not transferred: once a thread has detached one buffer, V8 checks
    // for that on every access to any typed array, and the encoders take twice as long.
    return encodeJob(ready, directory);
  } catch (error) {
    return { failure: messageOf(error) };
  }
}
