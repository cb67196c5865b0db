import { existsSync, renameSync, rmSync } from 'node:fs';
import { SidelogError } from '@pkg/shared/errors';
import { SETUP_DIR } from '../backend/native/location.js';
import { findConda, installNative } from './install-native.js';
import { type Probe, probe } from './probe.js';

/** The flags of `tfjs-trainer setup`. */
export interface SetupFlags {
  force?: boolean;
  /** False under `--no-conda`. */
  conda: boolean;
}

/** Makes the native backend work, unless it does. */
export async function setup({ force, conda }: SetupFlags): Promise<void> {
  let native = force ? undefined : await probe('tensorflow');
  if (!native?.works) native = await reinstall(conda ? findConda() : undefined);
  console.log(`The native backend works: ${native.line}`);
}

/** Installs afresh. If that fails, whatever was there is put back. */
async function reinstall(conda: string | undefined): Promise<Probe> {
  // The new one cannot be built elsewhere and moved in: conda writes its path into its files.
  const previous = `${SETUP_DIR}-previous`;
  remove(previous);
  if (existsSync(SETUP_DIR)) renameSync(SETUP_DIR, previous);
  try {
    installNative(conda);
    const native = await probe('tensorflow');
    if (!native.works)
      throw new SidelogError('ERR_SETUP_FAILED', `After installing: ${native.line}`);
    remove(previous);
    return native;
  } catch (error) {
    remove(SETUP_DIR);
    if (existsSync(previous)) renameSync(previous, SETUP_DIR);
    throw error;
  }
}

function remove(directory: string): void {
  rmSync(directory, { recursive: true, force: true });
}
