// What NVIDIA's driver says about this machine, whatever a backend makes of it.
import { spawnSync } from 'node:child_process';

/** The major versions of CUDA for which the XLA plugin is built, newest first. */
export const CUDA_VERSIONS = ['13', '12'] as const;

/** A major version of CUDA. */
export type CudaVersion = (typeof CUDA_VERSIONS)[number];

/** The oldest driver and the lowest compute capability that each build of the plugin supports. */
const MINIMUM: Record<CudaVersion, { driver: number; capability: number }> = {
  13: { driver: 580, capability: 7.5 },
  12: { driver: 525, capability: 5.2 },
};

let installed: string[] | undefined;

/** The cards that the driver lists, as `CUDA_VISIBLE_DEVICES` would name them. */
export function installedCards(): string[] {
  if (installed === undefined) {
    const listing = nvidiaSmi('-L');
    // A card that is split into MIG instances can be used only through them.
    const instances = listing.match(/MIG-[^)\s]+/g);
    installed = instances ?? (listing.match(/^GPU \d+/gm) ?? []).map((_, index) => String(index));
  }
  return installed;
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

/** The versions of CUDA that the driver and every card support. With no card, that is all of them. */
export function supportedCudaVersions(): CudaVersion[] {
  const cards = nvidiaSmi('--query-gpu=driver_version,compute_cap', '--format=csv,noheader')
    .split('\n')
    .map((line) => line.split(',').map(Number.parseFloat));
  // A figure that the driver does not give is NaN, and rules nothing out.
  return CUDA_VERSIONS.filter((version) => {
    const minimum = MINIMUM[version];
    return !cards.some(
      ([driver, capability]) => driver < minimum.driver || capability < minimum.capability,
    );
  });
}

function nvidiaSmi(...args: string[]): string {
  const { status, stdout } = spawnSync('nvidia-smi', args, { encoding: 'utf8', timeout: 10_000 });
  return status === 0 ? stdout : '';
}
