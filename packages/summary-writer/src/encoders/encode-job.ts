// The encoders run in the pool. The sidecar calls them itself only for tiny jobs.
import type { Encoded, Job, JobKind } from '../protocol/jobs.js';
import { encodeAudio } from './audio.js';
import { writeEmbedding } from './embedding.js';
import { encodeGraph } from './graph.js';
import { encodeHistogram } from './histogram.js';
import { encodeHParams, encodeOutcome } from './hparams.js';
import { encodeImage, encodeVideo } from './image.js';
import { encodeLayout } from './layout.js';
import { encodeMesh } from './mesh.js';
import { encodePrCurve } from './pr-curve.js';
import { type Entry, eventRecord, metadata, stringTensor } from './wire.js';

type SummaryKind = Exclude<JobKind, 'render' | 'graph' | 'embedding'>;

const SUMMARIES: { [Kind in SummaryKind]: (job: Job<Kind>) => Entry | Entry[] } = {
  text: (job) => ({
    tensor: stringTensor(job.content.cells, job.content.shape),
    metadata: metadata('text', job),
  }),
  image: encodeImage,
  video: encodeVideo,
  histogram: encodeHistogram,
  audio: encodeAudio,
  prCurve: encodePrCurve,
  mesh: encodeMesh,
  hparams: encodeHParams,
  outcome: encodeOutcome,
  layout: encodeLayout,
};

/** Encodes a job. An embedding is written to files of its own in `directory`. */
export function encodeJob(job: Job<Exclude<JobKind, 'render'>>, directory: string): Encoded {
  const { step, wallTime } = job;
  if (job.kind === 'embedding') return { projectorEntry: writeEmbedding(job, directory) };
  if (job.kind === 'graph')
    return { record: eventRecord({ wallTime, graphDef: encodeGraph(job) }) };
  return { record: eventRecord({ step, wallTime, summary: { value: entriesOf(job) } }) };
}

function entriesOf<Kind extends SummaryKind>(job: Job<Kind>): Entry[] {
  return [SUMMARIES[job.kind](job)].flat().map((entry) => ({ tag: job.tag, ...entry }));
}
