import { SidelogError } from '@pkg/shared/errors';
import { findConda, installNative } from './install-native.js';
import { probe } from './probe.js';

/** The flags of `tfjs-trainer setup`. */
export interface SetupFlags {
  force?: boolean;
  /** False under `--no-conda`. */
  conda: boolean;
}

/** Makes the native backend work, unless it does. */
export async function setup({ force, conda }: SetupFlags): Promise<void> {
  let native = force ? undefined : await probe('tensorflow');
  if (!native?.works) {
    installNative(conda ? findConda() : undefined);
    native = await probe('tensorflow');
  }
  if (!native.works) {
    throw new SidelogError('ERR_SETUP_FAILED', `It was installed, but ${native.line}`);
  }
  console.log(`The native backend works: ${native.line}`);
}
