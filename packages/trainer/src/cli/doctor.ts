import { printable } from '@pkg/shared/text';
import { driverError, hasNvidiaGpu, installedCards, visibleCards } from '../backend/cuda/nvidia.js';
import { nativePackageDirs, TFJS_DIR } from '../backend/native/location.js';
import { findPlugin } from '../backend/xla/plugin.js';
import { findConda, whyNotConda } from './conda.js';
import { type Probe, probe } from './probe.js';

/**
 * Tries each backend, and prints what works, what does not, and what to do about it. The exit code
 * is 1 if `useBackend()` would fail, or would leave a visible NVIDIA card unused.
 */
export async function doctor(): Promise<void> {
  // One at a time, because a cluster's card often admits only one process.
  const xla = await probe('xla');
  const native = await probe('tensorflow');
  const webGpu = await probe('webgpu');
  const wasm = await probe('wasm');
  const automatic = await probe();
  const conda = findConda();
  const rows = [
    ['Node', `${process.version} on ${process.platform} ${process.arch}`],
    ['TensorFlow.js', TFJS_DIR],
    ...nativePackageDirs().map((directory) => ['Native package', directory]),
    ['XLA plugin', process.env.SIDELOG_XLA_PLUGIN || (findPlugin() ?? 'none')],
    ['NVIDIA GPU', describeCards()],
    ['Conda tool', conda ?? whyNotConda() ?? 'none'],
    ['xla', verdict(xla)],
    ['tensorflow', verdict(native)],
    ['webgpu', verdict(webGpu)],
    ['wasm', verdict(wasm)],
    ['useBackend()', automatic.works ? `picks ${automatic.backend}` : verdict(automatic)],
  ];
  for (const [label, text] of rows) console.log(`${label.padEnd(16)}${printable(text)}`);

  const advice =
    installedCards().length > 0
      ? gpuAdvice(xla, native)
      : [driverAdvice(), cpuAdvice(native, conda)].filter(Boolean).join('\n');
  const isUnusable = !automatic.works || (hasNvidiaGpu() && !isOnGpu(automatic));
  const otherwise = isUnusable ? 'The last line above needs mending.' : 'There is nothing to mend.';
  console.log(`\n${advice || otherwise}`);
  if (isUnusable) process.exitCode = 1;
}

/**
 * What to say if `nvidia-smi` fails. That is not an error, since a container image may have it but
 * no card.
 */
export function driverAdvice(): string | undefined {
  const failure = driverError();
  return failure
    ? `If this machine has an NVIDIA GPU, mend its driver. nvidia-smi says: ${printable(failure)}`
    : undefined;
}

function describeCards(): string {
  const { length } = installedCards();
  if (length === 0) return 'none found by nvidia-smi';
  const isRestricted = process.env.CUDA_VISIBLE_DEVICES !== undefined;
  return `${length} found${isRestricted ? `, ${visibleCards().length} in CUDA_VISIBLE_DEVICES` : ''}`;
}

function verdict({ works, line }: Probe): string {
  return `${works ? 'works' : 'unavailable'}: ${line}`;
}

function isOnGpu(result: Probe): boolean {
  return result.works && result.device === 'gpu';
}

function cpuAdvice(native: Probe, conda: string | undefined): string | undefined {
  if (native.works) return undefined;
  const source = conda ? `conda-forge, with ${conda}` : "the native package's own installer";
  return `Run \`npx tfjs-trainer setup\`. It will get libtensorflow from ${source}.`;
}

function gpuAdvice(xla: Probe, native: Probe): string | undefined {
  if (isOnGpu(xla)) return undefined;
  if (isOnGpu(native)) return 'XLA would be faster on this card. Run `npx tfjs-trainer setup xla`.';
  const remedy = hasNvidiaGpu()
    ? 'Run `npx tfjs-trainer setup`. To see what a backend lacks, train with TF_CPP_MIN_LOG_LEVEL=0.'
    : 'CUDA_VISIBLE_DEVICES hides every card. Unset it, or name a card in it.';
  return `TensorFlow does not use the NVIDIA GPU, and nor does XLA.\n${remedy}`;
}
