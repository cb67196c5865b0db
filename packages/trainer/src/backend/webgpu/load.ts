import { existsSync } from 'node:fs';
import { codeOf, SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import type { LoadedBackend } from '../backend.js';

/** Dawn's entry point. The adapter and its device work only while it is referenced. */
let gpu: GPU | undefined;

/** Loads WebGPU through Dawn. A software adapter is far slower than the CPU backends. */
export async function loadWebGpu(options: { allowSoftware: boolean }): Promise<LoadedBackend> {
  const { create, globals } = await import('webgpu').catch(explainMissingPackage);
  gpu ??= create([]);
  const adapter = await gpu.requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter) throw new SidelogError('ERR_BACKEND_UNAVAILABLE', 'there is no WebGPU adapter');

  const { description, device, isFallbackAdapter } = adapter.info;
  const software = isFallbackAdapter || /swiftshader|llvmpipe|lavapipe|basic.render/i.test(device);
  const detail = `${software ? 'software' : 'hardware'} adapter ${device || description}`;
  if (software && !options.allowSoftware) {
    throw new SidelogError('ERR_BACKEND_UNAVAILABLE', `there is only the ${detail}`);
  }

  // The backend is written for a browser, and looks for these as it is imported.
  const scope = Object.assign(globalThis, globals) as { navigator?: object };
  scope.navigator ??= { userAgent: `Node.js/${process.versions.node}` };
  Object.assign(scope.navigator, { gpu });
  await import('@tensorflow/tfjs-backend-webgpu').catch(explainMissingPackage);
  if (!(await tf.setBackend('webgpu'))) {
    throw new SidelogError('ERR_BACKEND_UNAVAILABLE', `the ${detail} gave no device`);
  }
  return { backend: 'webgpu', device: software ? 'cpu' : 'gpu', detail };
}

function explainMissingPackage(cause: unknown): never {
  if (codeOf(cause) !== 'ERR_MODULE_NOT_FOUND') throw cause;
  throw new SidelogError(
    'ERR_BACKEND_UNAVAILABLE',
    'its packages are not installed; run `npm install webgpu @tensorflow/tfjs-backend-webgpu`',
    { cause },
  );
}

/** Whether WebGPU is worth trying unasked. Dawn warns on the terminal when it finds no driver. */
export function mayHaveGpu(): boolean {
  return (
    process.platform !== 'linux' || ['/dev/dri', '/dev/nvidiactl', '/dev/dxg'].some(existsSync)
  );
}
