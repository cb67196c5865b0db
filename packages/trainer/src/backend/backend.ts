/** The backends that {@link useBackend} knows, by their TensorFlow.js names. */
export const BACKEND_NAMES = ['tensorflow', 'webgpu', 'wasm', 'cpu'] as const;

/** A backend: native TensorFlow, WebGPU, WebAssembly or plain JavaScript. */
export type BackendName = (typeof BACKEND_NAMES)[number];

/** The backend that is in use. */
export interface BackendInfo {
  backend: BackendName;
  /** Where the kernels run. A software WebGPU adapter counts as `cpu`. */
  device: 'gpu' | 'cpu';
}

/** A backend that has loaded, and that `tf.setBackend` can switch to. */
export interface LoadedBackend extends BackendInfo {
  /** What provides it, for people. */
  detail: string;
}
