import { messageOf, SidelogError } from '@pkg/shared/errors';
import { callback, parseOptions } from '@pkg/shared/options';
import { describe, printable } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import {
  BACKEND_NAMES,
  type BackendInfo,
  type BackendName,
  type LoadedBackend,
} from './backend.js';
import { loadNative } from './native/load.js';
import { hasNvidiaGpu } from './native/nvidia.js';
import { loadWasm } from './wasm/load.js';
import { loadWebGpu, mayHaveGpu } from './webgpu/load.js';

export type { BackendInfo, BackendName };

/** The options of {@link useBackend}. */
export interface BackendOptions {
  /** Rejects with `ERR_NO_GPU` instead of settling for the CPU. Default: `false`. */
  requireGpu?: boolean;
  /** Receives the line that names the backend. By default it goes to standard error. */
  log?: (line: string) => void;
}

const optionsSchema = v.strictObject({
  requireGpu: v.optional(v.boolean(), false),
  log: v.optional(callback<(line: string) => void>(), () => console.error),
});

const LOADERS: Record<BackendName, () => LoadedBackend | Promise<LoadedBackend>> = {
  tensorflow: loadNative,
  webgpu: () => loadWebGpu({ allowSoftware: true }),
  wasm: loadWasm,
  cpu: () => ({ backend: 'cpu', device: 'cpu', detail: 'plain JavaScript' }),
};

const RUN_SETUP = 'run `npx tfjs-trainer setup`';
const RUN_DOCTOR = 'run `npx tfjs-trainer doctor`';

/** A backend, and why it is not a better one. */
type Choice = LoadedBackend & { advice?: string };

/**
 * Makes the best backend that works the current one, and says in one line which it is. The order
 * is: native TensorFlow on a GPU, WebGPU on a hardware adapter, native TensorFlow on the CPU, WASM.
 * Call it before building a model.
 *
 * @throws `ERR_NO_GPU` under `requireGpu`, if none can be used.
 */
export function useBackend(options?: BackendOptions): Promise<BackendInfo>;
/**
 * Makes the named backend the current one, or the best one if `name` is `undefined`.
 *
 * @throws `ERR_BACKEND_UNAVAILABLE` if it does not load, and `ERR_NO_GPU` under `requireGpu`.
 */
export function useBackend(name?: BackendName, options?: BackendOptions): Promise<BackendInfo>;
export async function useBackend(
  first?: BackendName | BackendOptions,
  second?: BackendOptions,
): Promise<BackendInfo> {
  const [name, options = {}] = typeof first === 'object' ? [undefined, first] : [first, second];
  const { requireGpu, log } = parseOptions('useBackend', optionsSchema, options);
  const { backend, device, detail, advice }: Choice =
    name === undefined ? await loadBest() : await loadNamed(name);

  const summary = `${backend} on the ${device.toUpperCase()} (${detail})`;
  if (requireGpu && device !== 'gpu') {
    const message = `useBackend: requireGpu is set, but the backend is ${summary}; ${RUN_DOCTOR}`;
    throw new SidelogError('ERR_NO_GPU', message);
  }
  if (!(await tf.setBackend(backend))) {
    throw new SidelogError('ERR_BACKEND_UNAVAILABLE', `useBackend: ${summary} failed to start`);
  }
  log(printable(`Backend: ${summary}${advice ? `. ${advice}` : ''}`));
  return { backend, device };
}

async function loadNamed(asked: string): Promise<LoadedBackend> {
  const name = BACKEND_NAMES.find((known) => known === String(asked).toLowerCase());
  if (name === undefined) {
    throw new SidelogError(
      'ERR_INVALID_ARGUMENT',
      `useBackend: expected one of ${BACKEND_NAMES.join(', ')}, got ${describe(asked)}`,
    );
  }
  try {
    return await LOADERS[name]();
  } catch (cause) {
    const remedy = name === 'tensorflow' ? `; ${RUN_SETUP}` : '';
    const message = `useBackend: cannot use ${name}: ${messageOf(cause)}${remedy}`;
    throw new SidelogError('ERR_BACKEND_UNAVAILABLE', message, { cause });
  }
}

async function loadBest(): Promise<Choice> {
  let native: LoadedBackend | undefined;
  let advice: string | undefined;
  try {
    native = loadNative();
    if (native.device === 'gpu') return native;
    if (hasNvidiaGpu()) advice = `It cannot use this machine's NVIDIA GPU; ${RUN_DOCTOR}`;
  } catch (error) {
    advice = `Native TensorFlow is several times faster, but ${messageOf(error)}; ${RUN_SETUP}`;
  }
  // WebGPU is an extra that most people have not installed; `doctor` says why it was passed over.
  const webGpu = mayHaveGpu()
    ? await loadWebGpu({ allowSoftware: false }).catch(() => undefined)
    : undefined;
  return webGpu ?? { ...(native ?? (await loadWasm())), advice };
}
