// What NVIDIA's driver reports about this machine, independent of any backend.
import { spawnSync } from 'node:child_process';
import { codeOf } from '@pkg/shared/errors';

/** The major versions of CUDA for which the XLA plugin is built, newest first. */
export const CUDA_VERSIONS = ['13', '12'] as const;

/** A major version of CUDA. */
export type CudaVersion = (typeof CUDA_VERSIONS)[number];

/** The oldest driver and the lowest compute capability that each build of the plugin supports. */
const MINIMUM: Record<CudaVersion, { driver: number; capability: number }> = {
  13: { driver: 580, capability: 7.5 },
  12: { driver: 525, capability: 5.2 },
};

/** Without persistence mode the driver starts every card first, which takes seconds for each. */
const TIMEOUT_MS = 60_000;

/** What `nvidia-smi` printed, and why it failed if it did. */
type Answer = { text: string; failure?: string };

let listing: Answer | undefined;

function listCards(): Answer {
  listing ??= nvidiaSmi('-L');
  return listing;
}

/** The cards that the driver lists, as `CUDA_VISIBLE_DEVICES` would name them. */
export function installedCards(): string[] {
  const { text } = listCards();
  // A card that is split into MIG instances can be used only through them.
  const instances = text.match(/MIG-[^)\s]+/g);
  return instances ?? (text.match(/^GPU \d+:/gm) ?? []).map((_, index) => String(index));
}

/**
 * The error of an `nvidia-smi` that is installed but lists no card, as when the driver awaits a
 * reboot.
 */
export function driverError(): string | undefined {
  return installedCards().length === 0 ? listCards().failure : undefined;
}

/** The cards that this process may use: those in `CUDA_VISIBLE_DEVICES`, or else all. */
export function visibleCards(): string[] {
  const names = process.env.CUDA_VISIBLE_DEVICES?.split(',').map((name) => name.trim());
  if (names === undefined) return installedCards();
  // CUDA stops reading at the first entry that names no card, such as -1.
  const end = names.findIndex((name) => !/^(\d+$|GPU-|MIG-)/.test(name));
  return end < 0 ? names : names.slice(0, end);
}

/** Whether the machine has an NVIDIA card that this process may use. */
export function hasNvidiaGpu(): boolean {
  return visibleCards().length > 0 && installedCards().length > 0;
}

/** The CUDA versions that the driver and every card support. With no card, that is all of them. */
export function supportedCudaVersions(): CudaVersion[] {
  // Two separate queries, because an old driver refuses any query that includes compute_cap.
  const [drivers, capabilities] = ['driver_version', 'compute_cap'].map((field) =>
    nvidiaSmi(`--query-gpu=${field}`, '--format=csv,noheader')
      .text.split('\n')
      .map(Number.parseFloat),
  );
  // A figure that the driver does not give is NaN, and rules nothing out.
  return CUDA_VERSIONS.filter(
    (version) =>
      !drivers.some((driver) => driver < MINIMUM[version].driver) &&
      !capabilities.some((capability) => capability < MINIMUM[version].capability),
  );
}

function nvidiaSmi(...args: string[]): Answer {
  const { status, stdout, stderr, error } = spawnSync('nvidia-smi', args, {
    encoding: 'utf8',
    timeout: TIMEOUT_MS,
  });
  // One broken card makes `nvidia-smi` fail, but it still lists the others.
  const text = stdout ?? '';
  if (status === 0 || codeOf(error) === 'ENOENT') return { text };
  return { text, failure: error?.message ?? `${stdout}${stderr}`.trim().split('\n')[0] };
}
