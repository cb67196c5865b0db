import { existsSync } from 'node:fs';
import { codeOf, SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import type { LoadedBackend, LoadSettings } from '../backend.js';
import { areCardsHidden } from '../cuda/card.js';
import { sharedCardWarning } from '../local-rank.js';
import { failOnRead } from './failures.js';
import { uploadThroughQueue } from './uploads.js';

/** Dawn's entry point. The adapter and its device work only while it is referenced. */
let gpu: GPU | undefined;

/** Loads WebGPU through Dawn. A software adapter is far slower than the CPU backends. */
export async function loadWebGpu(
  { deterministic }: Pick<LoadSettings, 'deterministic'>,
  options: { allowSoftware: boolean },
): Promise<LoadedBackend> {
  if (deterministic) {
    throw new SidelogError(
      'ERR_INVALID_OPTION',
      'the option deterministic cannot hold on WebGPU, whose scatters add in no fixed order',
    );
  }
  const { create, globals } = await import('webgpu').catch(explainMissingPackage);
  gpu ??= create([]);
  const adapter = await gpu.requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter) throw new SidelogError('ERR_BACKEND_UNAVAILABLE', 'there is no WebGPU adapter');

  const { description, device, isFallbackAdapter, vendor } = adapter.info;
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
  uploadThroughQueue();
  failOnRead();
  if (software) return { backend: 'webgpu', device: 'cpu', detail };
  return { backend: 'webgpu', device: 'gpu', detail, warning: cardWarning(vendor) };
}

/**
 * Dawn can select an adapter only by name, which cards of the same model share. It also ignores
 * `CUDA_VISIBLE_DEVICES`.
 */
function cardWarning(vendor: string): string | undefined {
  const reason = 'WebGPU cannot choose a card';
  const isRestricted = vendor === 'nvidia' && areCardsHidden();
  return (
    sharedCardWarning(reason) ??
    (isRestricted ? `${reason}, and ignores CUDA_VISIBLE_DEVICES` : undefined)
  );
}

function explainMissingPackage(cause: unknown): never {
  if (codeOf(cause) !== 'ERR_MODULE_NOT_FOUND') throw cause;
  throw new SidelogError(
    'ERR_BACKEND_UNAVAILABLE',
    'its packages are not installed; run `npm install webgpu @tensorflow/tfjs-backend-webgpu`',
    { cause },
  );
}

/**
 * Whether to try WebGPU when the user has not asked for it. Trying is not free: Dawn prints a
 * warning when it finds no driver.
 */
export function mayHaveGpu(): boolean {
  return (
    process.platform !== 'linux' || ['/dev/dri', '/dev/nvidiactl', '/dev/dxg'].some(existsSync)
  );
}
