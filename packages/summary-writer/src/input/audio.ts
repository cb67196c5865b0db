import { types } from 'node:util';
import { integer } from '@pkg/shared/options';
import * as v from 'valibot';
import type { Contents } from '../protocol/jobs.js';
import { toNdArray } from './arrays.js';
import { invalid } from './checks.js';
import { type Checked, type LogOptions, optionsReader } from './options.js';

/** The options of `writer.audio()`. */
export interface AudioOptions extends LogOptions {
  /** Frames a second. The default is 44,100. */
  sampleRate?: number;
}

const MAX_CHANNELS = 8;
const readOptions = optionsReader({ sampleRate: v.optional(integer(1, 1_000_000), 44_100) });

export function checkAudio(input: unknown, given: unknown): Checked<Contents['audio']> {
  const options = readOptions(given);
  if (isWavFile(input)) throw invalid('the samples', 'decoded, not the bytes of a WAV file', input);
  const array = toNdArray('the samples', input);
  const [rows, columns = 1] = array.shape;
  const channelsFirst = columns > MAX_CHANNELS;
  const [frames, channels] = channelsFirst ? [columns, rows] : [rows, columns];
  if (![1, 2].includes(array.shape.length) || channels > MAX_CHANNELS) {
    const expected = `[frames], [frames, channels] or [channels, frames] with at most ${MAX_CHANNELS} channels`;
    throw invalid('the shape of the samples', expected, array.shape);
  }
  const samples = { ...array, shape: channels === 0 ? [0, 1] : [frames, channels] };
  return { options, content: { samples, channelsFirst, sampleRate: options.sampleRate } };
}

/** Read as 8-bit samples, a file would play as noise. */
function isWavFile(input: unknown): boolean {
  return (
    types.isUint8Array(input) &&
    /^RIFF.{4}WAVE/s.test(String.fromCharCode(...input.subarray(0, 12)))
  );
}
