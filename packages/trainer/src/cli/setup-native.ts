import { SidelogError } from '@pkg/shared/errors';
import { hasNvidiaGpu } from '../backend/cuda/nvidia.js';
import { nativePackageDirs, SETUP_DIR, SETUP_PACKAGE_DIR } from '../backend/native/location.js';
import { findConda, whyNotConda } from './conda.js';
import { type Build, hasCudaBuild, installNative } from './install-native.js';
import { probe, requireWorking } from './probe.js';
import { reinstall } from './reinstall.js';

/** The flags of `tfjs-trainer setup` that bear on the native backend. */
export interface NativeFlags {
  force?: boolean;
  /** False under `--no-conda`. */
  conda: boolean;
}

/** Makes the native backend work, on the card for the `cuda` build, and says how it ended. */
export async function setUpNative(build: Build, flags: NativeFlags): Promise<string> {
  const conda = flags.conda ? findConda() : undefined;
  const onGpu = build === 'cuda' && hasNvidiaGpu();
  // With no card to test on, a CUDA build is recognised by its files.
  const isUntried = build === 'cuda' && !onGpu;
  const check = async (): Promise<string> => {
    const line = requireWorking(await probe('tensorflow'), { onGpu });
    if (!isUntried) return `The native backend works: ${line}`;
    return 'The native backend is installed for CUDA, and has been tried only on the CPU';
  };

  if (!flags.force && (!isUntried || hasCudaBuild())) {
    const outcome = await check().catch(() => undefined);
    if (outcome) return outcome;
  }
  const obstacle = flags.conda && whyNotConda();
  if (obstacle) console.log(`Taking the package's own installer, because ${obstacle}.`);
  return reinstall(SETUP_DIR, async () => {
    installNative(conda, build);
    return check().catch((error) => {
      const lines = [`After installing: ${error.message}`, ...(onGpu ? gpuHints(conda) : [])];
      throw new SidelogError('ERR_SETUP_FAILED', lines.join('\n'));
    });
  });
}

/** The likely reasons why a new install leaves the card unused. */
function gpuHints(conda: string | undefined): string[] {
  const own = nativePackageDirs().filter((directory) => directory !== SETUP_PACKAGE_DIR);
  const hints = own.map(
    (directory) => `Your own ${directory} comes first if it loads; uninstall it.`,
  );
  if (conda) return hints;
  if (process.arch !== 'x64') return [...hints, 'The libtensorflow for Arm has no CUDA.'];
  const remedy = whyNotConda() ? '' : ' With micromamba on the PATH, setup brings its own CUDA.';
  return [...hints, `libtensorflow 2.9 needs CUDA 11.2 and cuDNN 8.1.${remedy}`];
}
