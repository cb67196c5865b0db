import { printable } from '@pkg/shared/text';
import { nativePackageDirs, TFJS_DIR } from '../backend/native/location.js';
import { hasNvidiaGpu } from '../backend/native/nvidia.js';
import { findConda } from './install-native.js';
import { type Probe, probe } from './probe.js';

/** Tries each backend, and prints what works, what does not, and what to do about it. */
export async function doctor(): Promise<void> {
  const [native, webGpu, wasm, automatic] = await Promise.all([
    probe('tensorflow'),
    probe('webgpu'),
    probe('wasm'),
    probe(),
  ]);
  const nvidia = hasNvidiaGpu();
  const conda = findConda();
  const rows = [
    ['Node', `${process.version} on ${process.platform} ${process.arch}`],
    ['TensorFlow.js', TFJS_DIR],
    ...nativePackageDirs().map((directory) => ['Native package', directory]),
    ['NVIDIA GPU', nvidia ? 'found' : 'none found by nvidia-smi'],
    ['Conda tool', conda ?? 'none'],
    ['tensorflow', verdict(native)],
    ['webgpu', verdict(webGpu)],
    ['wasm', verdict(wasm)],
    ['useBackend()', automatic.works ? `picks ${automatic.backend}` : verdict(automatic)],
  ];
  for (const [label, text] of rows) console.log(`${label.padEnd(16)}${printable(text)}`);
  console.log(`\n${advice(native, nvidia, conda)}`);
}

function verdict({ works, line }: Probe): string {
  return `${works ? 'works' : 'unavailable'}: ${line}`;
}

function advice(native: Probe, nvidia: boolean, conda: string | undefined): string {
  if (!native.works) {
    const source = conda ? `conda-forge, with ${conda}` : "the native package's own installer";
    return `Run \`npx tfjs-trainer setup\`. It will get libtensorflow from ${source}.`;
  }
  if (!nvidia || native.device === 'gpu') return 'There is nothing to mend.';
  return [
    'TensorFlow does not use the NVIDIA GPU. Train with TF_CPP_MIN_LOG_LEVEL=0 to see why.',
    'libtensorflow 2.9 needs CUDA 11.2 and cuDNN 8.1. To get a build that brings its own, uninstall',
    'any native package of yours, put micromamba on the PATH and run `npx tfjs-trainer setup --force`.',
  ].join('\n');
}
