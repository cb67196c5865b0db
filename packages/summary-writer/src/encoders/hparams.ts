// Only the session summary is written. An experiment summary would fix the table's columns for
// every run.
import { HParamsContent } from '../../generated/events.js';
import type { HParamValue, Job } from '../protocol/jobs.js';
import { type Entry, metadata, numberTensor } from './wire.js';

export function encodeHParams({ content, wallTime }: Job<'hparams'>): Entry {
  const hparams = Object.fromEntries(
    content.values.map(([name, value]) => [name, toMessage(value)]),
  );
  return entryOf({ sessionStart: { hparams, startTimeSecs: wallTime } });
}

export function encodeOutcome({ content, wallTime }: Job<'outcome'>): Entry {
  const { SUCCESS, FAILURE } = HParamsContent.SessionEnd.Status;
  const status = content.status === 'success' ? SUCCESS : FAILURE;
  return entryOf({ sessionEnd: { status, endTimeSecs: wallTime } });
}

function toMessage(value: HParamValue): HParamsContent.Value.$Properties {
  if (typeof value === 'number') return { numberValue: value };
  return typeof value === 'string' ? { stringValue: value } : { boolValue: value };
}

function entryOf(content: HParamsContent.$Properties): Entry {
  return {
    tensor: numberTensor(new Float32Array(0), [0]),
    metadata: metadata('hparams', {}, HParamsContent.encode(content).finish()),
  };
}
