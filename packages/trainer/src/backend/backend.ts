import type { RegisterDevice } from './device.js';

/** The backends that `useBackend` knows, by their TensorFlow.js names. */
export const BACKEND_NAMES = ['xla', 'tensorflow', 'webgpu', 'wasm', 'cpu'] as const;

/** A backend: XLA, native TensorFlow, WebGPU, WebAssembly or plain JavaScript. */
export type BackendName = (typeof BACKEND_NAMES)[number];

/** The backend that is in use. */
export interface BackendInfo {
  backend: BackendName;
  /** Where the kernels run. A software WebGPU adapter counts as `cpu`. */
  device: 'gpu' | 'cpu';
}

/** The options of `useBackend` that a backend must honour, or refuse with `ERR_INVALID_OPTION`. */
export interface LoadSettings {
  tf32: boolean;
  deterministic: boolean;
  cacheDir?: string | false;
  log: (line: string) => void;
  /** Builds the tracing backend on top of a device that runs whole programs, as XLA does. */
  registerDevice: RegisterDevice;
}

/** A backend that has loaded, and that `tf.setBackend` can switch to. */
export interface LoadedBackend extends BackendInfo {
  /** A description for the user, such as the package's name and version or the card's model. */
  detail: string;
  /** What the user should know about it, such as that this rank shares its card. */
  warning?: string;
}
