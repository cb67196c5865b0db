import { messageOf, SidelogError } from '@pkg/shared/errors';
import { hasNvidiaGpu, installedCards } from '../backend/cuda/nvidia.js';
import { driverAdvice } from './doctor.js';
import { hasCudaBuild } from './install-native.js';
import { type NativeFlags, setUpNative } from './setup-native.js';
import { setUpXla, type XlaSetupFlags } from './setup-xla.js';

/** The flags of `tfjs-trainer setup`. */
export type SetupFlags = NativeFlags & XlaSetupFlags;

/** Makes the named backend work, or else the best one for this machine. */
export async function setup(
  backend: 'xla' | 'tensorflow' | undefined,
  flags: SetupFlags,
): Promise<void> {
  if (process.versions.pnp) {
    throw new SidelogError(
      'ERR_SETUP_FAILED',
      "setup installs into node_modules, which Yarn's Plug'n'Play does not make. Run " +
        '`yarn config set nodeLinker node-modules` and `yarn install` first',
    );
  }
  const hasGpu = hasNvidiaGpu();
  const forGpu = hasGpu || flags.gpu;
  if (flags.cuda && (backend === 'tensorflow' || !forGpu || process.env.SIDELOG_XLA_PLUGIN)) {
    throw new SidelogError(
      'ERR_INVALID_OPTION',
      "--cuda chooses XLA's plugin, so it needs a card or --gpu, and goes with neither " +
        'tensorflow nor SIDELOG_XLA_PLUGIN',
    );
  }

  if (backend === 'xla') console.log(await setUpXla(flags));
  else if (forGpu && backend === undefined) await setUpGpu(flags);
  else console.log(await setUpNative(forGpu ? 'cuda' : 'cpu', flags));

  if (hasGpu) return;
  if (flags.gpu) console.log('Run `npx tfjs-trainer doctor` on a machine with the card.');
  else if (installedCards().length > 0) {
    console.log('The NVIDIA GPU was not set up, because CUDA_VISIBLE_DEVICES hides it.');
  } else if (driverAdvice()) console.log(driverAdvice());
}

/** Sets the card up through XLA, or failing that through the native backend. */
async function setUpGpu(flags: SetupFlags): Promise<void> {
  if (await tryTo('set up XLA', () => setUpXla(flags))) {
    // Programs that name the native backend need it too. A CUDA build stays one under `--force`.
    const build = flags.force && hasCudaBuild() ? 'cuda' : 'cpu';
    await tryTo('set up the native backend', () => setUpNative(build, flags));
    return;
  }
  if (await tryTo('set up TensorFlow on CUDA', () => setUpNative('cuda', flags))) return;
  await tryTo('set up TensorFlow on the CPU', async () => {
    await setUpNative('cpu', { ...flags, force: false });
    return 'The native backend is there to fall back on.';
  });
  throw new SidelogError(
    'ERR_NO_GPU',
    'no backend could be set up for the NVIDIA GPU; the reasons are above',
  );
}

/** Prints how a part of the set-up ended, and returns whether it succeeded. */
async function tryTo(goal: string, part: () => Promise<string>): Promise<boolean> {
  try {
    console.log(await part());
    return true;
  } catch (error) {
    console.error(`Could not ${goal}: ${messageOf(error)}`);
    return false;
  }
}
