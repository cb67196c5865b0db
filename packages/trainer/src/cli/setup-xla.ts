import { messageOf, SidelogError } from '@pkg/shared/errors';
import { type CudaVersion, hasNvidiaGpu, supportedCudaVersions } from '../backend/cuda/nvidia.js';
import { toolkitFlags } from '../backend/cuda/toolkit.js';
import { SETUP_XLA_DIR } from '../backend/xla/location.js';
import {
  namedPlugin,
  pythonPlugins,
  recordedPlugin,
  recordPlugin,
  targetOf,
  toolkitDirsFor,
} from '../backend/xla/plugin.js';
import { installKoffi, installWheels } from './install-xla.js';
import { probe, requireWorking } from './probe.js';
import { reinstall } from './reinstall.js';

/** The flags of `tfjs-trainer setup` that bear on XLA. */
export interface XlaSetupFlags {
  force?: boolean;
  gpu?: boolean;
  cuda?: CudaVersion;
}

/** Makes the XLA backend work, with a plugin that is there or a new one, and says how it ended. */
export async function setUpXla(flags: XlaSetupFlags): Promise<string> {
  const named = namedPlugin();
  if (named) {
    installKoffi();
    return check(named, flags);
  }
  if (!flags.gpu && !hasNvidiaGpu()) {
    throw new SidelogError(
      'ERR_NO_GPU',
      'no NVIDIA GPU is visible here; add --gpu to install for a machine that has one',
    );
  }
  for (const plugin of flags.force ? [] : existingPlugins(flags.cuda)) {
    // Outside the `try`: a failure here is no reason to download another plugin.
    installKoffi();
    try {
      const outcome = await check(plugin, flags);
      remember(plugin);
      return outcome;
    } catch (error) {
      console.log(`Passing over ${plugin}: ${messageOf(error)}`);
    }
  }
  const versions = flags.cuda ? [flags.cuda] : cudaVersionsToTry();
  return reinstall(SETUP_XLA_DIR, async () => {
    installKoffi();
    const plugin = installWheels(versions);
    const outcome = await check(plugin, flags);
    recordPlugin(plugin);
    return outcome;
  });
}

function existingPlugins(version: CudaVersion | undefined): string[] {
  const all = new Set([recordedPlugin() ?? [], pythonPlugins()].flat());
  return [...all].filter((plugin) => !version || plugin.includes(`xla_cuda${version}`));
}

function cudaVersionsToTry(): CudaVersion[] {
  // The target machine's driver is unknown, and every driver that runs CUDA 13 also runs 12.
  if (!hasNvidiaGpu()) return ['12'];
  const versions = supportedCudaVersions();
  if (versions.length > 0) return versions;
  throw new SidelogError(
    'ERR_SETUP_FAILED',
    "this machine's NVIDIA driver or card is too old for XLA's plugin, which needs CUDA 12",
  );
}

/** Trains on a plugin. A CUDA plugin that is meant for another machine only has its files checked. */
async function check(plugin: string, { gpu }: XlaSetupFlags): Promise<string> {
  const onGpu = hasNvidiaGpu();
  if (gpu && !onGpu && targetOf(plugin) === 'cuda') {
    toolkitFlags(toolkitDirsFor(plugin));
    return `The XLA backend is installed, and has not been tried: ${plugin}`;
  }
  console.log(`Trying ${plugin}…`);
  const result = await probe('xla', { SIDELOG_XLA_PLUGIN: plugin });
  return `The XLA backend works: ${requireWorking(result, { onGpu })}`;
}

/**
 * Records the plugin's path. That only saves a search later, so a read-only project can do without
 * it.
 */
function remember(plugin: string): void {
  if (plugin === recordedPlugin()) return;
  try {
    recordPlugin(plugin);
  } catch (error) {
    console.log(`Each run will ask Python for the plugin, because: ${messageOf(error)}`);
  }
}
