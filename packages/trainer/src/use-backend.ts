import { clearLine, cursorTo } from 'node:readline';
import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';
import { callback, parseOptions } from '@pkg/shared/options';
import { describe, printable } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import {
  BACKEND_NAMES,
  type BackendInfo,
  type BackendName,
  type LoadedBackend,
  type LoadSettings,
} from './backend/backend.js';
import { type Choice, loadBest } from './backend/load-best.js';
import { loadNative } from './backend/native/load.js';
import { loadWasm } from './backend/wasm/load.js';
import { loadWebGpu } from './backend/webgpu/load.js';
import { loadXla } from './backend/xla/load.js';
import { applyCorrections } from './corrections/apply.js';
import { registerDevice, traceNative } from './trace/register.js';

export type { BackendInfo, BackendName };

/** The options of {@link useBackend}. */
export interface BackendOptions {
  /** Rejects with `ERR_NO_GPU` instead of settling for the CPU. Default: `false`. */
  requireGpu?: boolean;
  /**
   * Lets an NVIDIA card round the inputs of matrix products and convolutions to TensorFloat-32.
   * `false` gives full float32. Default: `true`.
   */
  tf32?: boolean;
  /** Makes a GPU give the same bits on every run, at some cost in speed. Default: `false`. */
  deterministic?: boolean;
  /**
   * The folder in which XLA keeps compiled programs, or `false` for none. Default:
   * `SIDELOG_XLA_CACHE`, or else `sidelog/xla` in the user's cache folder.
   */
  cacheDir?: string | false;
  /**
   * Receives the line that names the backend, and XLA's later notices. By default they go to
   * standard error.
   */
  log?: (line: string) => void;
}

const optionsSchema = v.strictObject({
  requireGpu: v.optional(v.boolean(), false),
  tf32: v.optional(v.boolean(), true),
  deterministic: v.optional(v.boolean(), false),
  cacheDir: v.optional(
    v.custom<string | false>(
      (value) => value === false || (typeof value === 'string' && value !== ''),
      'a path or false',
    ),
  ),
  log: v.optional(callback<(line: string) => void>(), () => printNotice),
});

type Loader = (settings: LoadSettings) => LoadedBackend | Promise<LoadedBackend>;

const LOADERS: Record<BackendName, Loader> = {
  xla: (settings) => loadXla(settings, { allowCpu: true }),
  tensorflow: loadNative,
  webgpu: (settings) => loadWebGpu(settings, { allowSoftware: true }),
  // These two always compute in full float32, and in the same order.
  wasm: loadWasm,
  cpu: () => ({ backend: 'cpu', device: 'cpu', detail: 'plain JavaScript' }),
};

const RUN_SETUP = 'run `npx tfjs-trainer setup`';
const RUN_DOCTOR = 'run `npx tfjs-trainer doctor`';

/** What to do about a backend that does not load, where its own error does not say. */
const REMEDIES: Partial<Record<BackendName, string>> = {
  xla: 'run `npx tfjs-trainer setup xla`',
  tensorflow: RUN_SETUP,
};

/** The codes that say more than `ERR_BACKEND_UNAVAILABLE` does. */
const SPECIFIC_CODES = ['ERR_NO_GPU', 'ERR_INVALID_OPTION', 'ERR_MPI'] as const;

/**
 * Makes the best backend that works the current one, and says in one line which it is. The order
 * is: XLA on a GPU, native TensorFlow on a GPU, native TensorFlow on the CPU, WebGPU on a hardware
 * adapter, WASM. Call it before building a model.
 *
 * @throws `ERR_NO_GPU` under `requireGpu`, if none can be used.
 */
export function useBackend(options?: BackendOptions): Promise<BackendInfo>;
/**
 * Makes the named backend the current one, or the best one if `name` is `undefined`.
 *
 * @throws `ERR_BACKEND_UNAVAILABLE` if it does not load, `ERR_INVALID_OPTION` if it cannot honour an
 * option, and `ERR_NO_GPU` under `requireGpu` or if XLA's CUDA plugin finds no card.
 */
export function useBackend(name?: BackendName, options?: BackendOptions): Promise<BackendInfo>;
export async function useBackend(
  first?: BackendName | BackendOptions,
  second?: BackendOptions,
): Promise<BackendInfo> {
  const [name, options = {}] = typeof first === 'object' ? [undefined, first] : [first, second];
  const { requireGpu, ...given } = parseOptions('useBackend', optionsSchema, options);
  const settings = { ...given, registerDevice };
  // XLA records what these leave in place, so they come first.
  applyCorrections();
  const { backend, device, detail, warning, fallbackReason }: Choice =
    name === undefined ? await loadBest(settings, requireGpu) : await loadNamed(name, settings);

  const summary = `${backend} on the ${device.toUpperCase()} (${detail})`;
  if (requireGpu && device !== 'gpu') {
    const state = sentences(`the backend is ${summary}`, fallbackReason);
    throw new SidelogError(
      'ERR_NO_GPU',
      `useBackend: requireGpu is set, but ${state}; ${RUN_DOCTOR}`,
    );
  }
  if (!(await tf.setBackend(backend))) {
    throw new SidelogError('ERR_BACKEND_UNAVAILABLE', `useBackend: ${summary} failed to start`);
  }
  // Some of them concern the backend that has just loaded.
  applyCorrections();
  traceNative();
  const advice = fallbackReason && `${fallbackReason}; ${RUN_SETUP}`;
  settings.log(printable(sentences(`Backend: ${summary}`, warning, advice)));
  return { backend, device };
}

async function loadNamed(asked: string, settings: LoadSettings): Promise<LoadedBackend> {
  const name = BACKEND_NAMES.find((known) => known === String(asked).toLowerCase());
  if (name === undefined) {
    throw new SidelogError(
      'ERR_INVALID_ARGUMENT',
      `useBackend: expected one of ${BACKEND_NAMES.join(', ')}, got ${describe(asked)}`,
    );
  }
  if (settings.cacheDir && name !== 'xla') {
    const message = `useBackend: the option cacheDir is for xla; ${name} keeps no compiled programs`;
    throw new SidelogError('ERR_INVALID_OPTION', message);
  }
  try {
    return await LOADERS[name](settings);
  } catch (cause) {
    const code = SPECIFIC_CODES.find((specific) => specific === codeOf(cause));
    const remedy = code === undefined && REMEDIES[name] ? `; ${REMEDIES[name]}` : '';
    const message = `useBackend: cannot use ${name}: ${messageOf(cause)}${remedy}`;
    throw new SidelogError(code ?? 'ERR_BACKEND_UNAVAILABLE', message, { cause });
  }
}

function sentences(...parts: (string | undefined)[]): string {
  return parts.filter(Boolean).join('. ');
}

/** On a terminal, the line takes the place of a run's progress bar, which is then drawn below it. */
function printNotice(line: string): void {
  if (process.stderr.isTTY) {
    cursorTo(process.stderr, 0);
    clearLine(process.stderr, 0);
  }
  console.error(line);
}
