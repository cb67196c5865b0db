import type { Job, NdArray } from '../protocol/jobs.js';
import { asFloats, statisticsOf } from './floats.js';
import { type Entry, metadata } from './wire.js';

const WAV_HEADER_BYTES = 44;
const FULL_SCALE = 32_768;
/** An AudioPluginData message whose encoding (field 2) is WAV (11). */
const WAV_PLUGIN_DATA = Uint8Array.of(2 << 3, 11);

export function encodeAudio(job: Job<'audio'>): Entry {
  const { samples, channelsFirst, sampleRate } = job.content;
  const [frames, channels] = samples.shape;
  const file = wavFile(frames, channels, sampleRate);
  const pcm = new Int16Array(file.buffer, WAV_HEADER_BYTES);
  const { silence, peak } = levelsOf(samples);
  const gain = FULL_SCALE / peak;
  const [frameStride, channelStride] = channelsFirst ? [1, frames] : [channels, 1];
  const data = asFloats(samples.data);
  for (let channel = 0; channel < channels; channel++) {
    for (let frame = 0; frame < frames; frame++) {
      const level = (data[frame * frameStride + channel * channelStride] - silence) * gain;
      pcm[frame * channels + channel] = Math.max(-FULL_SCALE, Math.min(FULL_SCALE - 1, level));
    }
  }
  return {
    audio: { sampleRate, channels, frames, file, contentType: 'audio/wav' },
    metadata: metadata('audio', job, WAV_PLUGIN_DATA),
  };
}

/**
 * The sample values of silence and of full volume. Audio that exceeds its type's range is scaled
 * down.
 */
function levelsOf({ data, integral }: NdArray): { silence: number; peak: number } {
  if (!integral) return { silence: 0, peak: peakOf(data, 1) };
  if (data.BYTES_PER_ELEMENT > 2) return { silence: 0, peak: peakOf(data, FULL_SCALE) };
  const peak = 2 ** (8 * data.BYTES_PER_ELEMENT - 1);
  return { silence: data[Symbol.toStringTag].startsWith('Uint') ? peak : 0, peak };
}

function peakOf(data: NdArray['data'], usual: number): number {
  const { min, max } = statisticsOf(data);
  return Math.max(usual, -min, max);
}

/** A silent 16-bit PCM file. */
function wavFile(frames: number, channels: number, sampleRate: number): Buffer {
  const frameBytes = 2 * channels;
  const file = Buffer.from(new ArrayBuffer(WAV_HEADER_BYTES + frames * frameBytes));
  file.write('RIFF', 0);
  file.writeUInt32LE(file.length - 8, 4);
  file.write('WAVEfmt ', 8);
  file.writeUInt32LE(16, 16); // the length of the format chunk
  file.writeUInt16LE(1, 20); // integer PCM
  file.writeUInt16LE(channels, 22);
  file.writeUInt32LE(sampleRate, 24);
  file.writeUInt32LE(sampleRate * frameBytes, 28);
  file.writeUInt16LE(frameBytes, 32);
  file.writeUInt16LE(16, 34); // bits a sample
  file.write('data', 36);
  file.writeUInt32LE(frames * frameBytes, 40);
  return file;
}
