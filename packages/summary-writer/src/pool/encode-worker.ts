// The pool's entry: one job in, one framed record out.
import { messageOf } from '@pkg/shared/errors';
import { move, transferableSymbol, valueSymbol } from 'piscina';
import { encodeJob } from '../encoders/encode-job.js';
import type { Encoded, Job } from '../protocol/jobs.js';

export interface EncodeTask {
  job: Job;
  directory: string;
}

export type EncodeResult = Encoded | { failure: string };

export default async function encode({ job, directory }: EncodeTask): Promise<unknown> {
  try {
    const ready = job.kind === 'render' ? await (await import('./render.js')).render(job) : job;
    const encoded = encodeJob(ready, directory);
    return move({
      [valueSymbol]: encoded,
      [transferableSymbol]: encoded.record ? [encoded.record.buffer] : [],
    });
  } catch (error) {
    return { failure: messageOf(error) } satisfies EncodeResult;
  }
}
