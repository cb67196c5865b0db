import type { LogValues } from '../runner/log-buffer.js';

/** What the keys of speed and memory start with, which gives them one section in TensorBoard. */
export const PERFORMANCE = 'perf/';
export const SAMPLE_RATE: string = `${PERFORMANCE}samples_per_second`;

/** The values that say how well the model does, without those that say how the machine does. */
export function metricsIn(values: LogValues): LogValues {
  return Object.fromEntries(
    Object.entries(values).filter(
      ([key]) => key !== 'time' && key !== 'data_time' && !key.startsWith(PERFORMANCE),
    ),
  );
}
