// The automatic choice of a backend.
import { codeOf, messageOf } from '@pkg/shared/errors';
import type { LoadedBackend, LoadSettings } from './backend.js';
import { takeCard } from './cuda/card.js';
import { hasNvidiaGpu } from './cuda/nvidia.js';
import { loadNative } from './native/load.js';
import { loadWasm } from './wasm/load.js';
import { loadWebGpu, mayHaveGpu } from './webgpu/load.js';
import { loadXla } from './xla/load.js';

/** The chosen backend and, if a faster one could not be used, the reason. */
export type Choice = LoadedBackend & { fallbackReason?: string };

/** A backend that has loaded, or why it has not. */
type Attempt = { loaded?: LoadedBackend; failure?: string };

/** Errors in what the user asked for, which another backend must not cover up. */
const USER_ERRORS: unknown[] = ['ERR_INVALID_OPTION', 'ERR_MPI'];

/**
 * Loads the first that works of: XLA on a GPU, native TensorFlow on a GPU or the CPU, WebGPU on a
 * hardware adapter, WASM. Under `requireGpu`, WebGPU comes before native TensorFlow on the CPU.
 */
export async function loadBest(settings: LoadSettings, requireGpu: boolean): Promise<Choice> {
  if (hasNvidiaGpu() && takeCard().isOpenedByImport) {
    // Without memory growth, TensorFlow takes nearly all of the card and leaves XLA no room.
    const imported = loadNative(settings);
    const advice =
      'XLA is faster, but the program has imported the native package, which holds the card';
    return { ...imported, warning: imported.warning ?? advice };
  }
  const xla = hasNvidiaGpu() ? await attempt(() => loadXla(settings, { allowCpu: false })) : {};
  if (xla.loaded) return xla.loaded;

  const native = await attempt(() => loadNative(settings));
  const isEnough = native.loaded && (native.loaded.device === 'gpu' || !requireGpu);
  // WebGPU is an extra that most people have not installed; `doctor` says why it was passed over.
  const webGpu =
    !isEnough && mayHaveGpu()
      ? await loadWebGpu(settings, { allowSoftware: false }).catch(() => undefined)
      : undefined;
  const loaded = webGpu ?? native.loaded ?? (await loadWasm());
  return { ...loaded, fallbackReason: explain(loaded, xla, native) };
}

async function attempt(load: () => LoadedBackend | Promise<LoadedBackend>): Promise<Attempt> {
  try {
    return { loaded: await load() };
  } catch (error) {
    if (USER_ERRORS.includes(codeOf(error))) throw error;
    return { failure: messageOf(error) };
  }
}

function explain({ device }: LoadedBackend, xla: Attempt, native: Attempt): string | undefined {
  if (xla.failure) {
    return device === 'gpu'
      ? `XLA is faster, but ${xla.failure}`
      : `This machine's NVIDIA GPU is unused: ${xla.failure}`;
  }
  if (!native.failure) return undefined;
  const speed = device === 'gpu' ? 'often faster' : 'several times faster';
  return `Native TensorFlow is ${speed}, but ${native.failure}`;
}
