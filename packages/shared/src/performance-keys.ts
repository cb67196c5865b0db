/** What a trainer logs of speed and memory. Their common start gives them one section in TensorBoard. */
export const PERFORMANCE = {
  sampleRate: 'perf/samples_per_second',
  dataMs: 'perf/data_ms',
  computeMs: 'perf/compute_ms',
  hooksMs: 'perf/hooks_ms',
  memory: 'perf/memory_mib',
  cpu: 'perf/cpu_percent',
  tensors: 'perf/tensors',
  gpuMemory: 'perf/gpu_memory_mib',
} as const;

const ANY_OF_THEM = new RegExp(`\\b(${Object.values(PERFORMANCE).join('|')})\\b`);

/** Whether a name is one of those keys, or a tag made of one. A user's own `perf/accuracy` is not. */
export function isPerformance(name: string): boolean {
  return ANY_OF_THEM.test(name);
}
