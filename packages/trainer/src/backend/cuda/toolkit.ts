// To compile for an NVIDIA card, XLA needs two files of the CUDA toolkit: the assembler ptxas and
// the maths library libdevice. Without them it fails with an error that names neither.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import which from 'which';
import { usersXlaFlag, type XlaFlags } from './xla-flags.js';

const FLAG = 'xla_gpu_cuda_data_dir';
const PTXAS = 'bin/ptxas';
const LIBDEVICE = 'nvvm/libdevice/libdevice.10.bc';

/** Whether a folder holds both files. */
export function isToolkit(directory: string): boolean {
  return [PTXAS, LIBDEVICE].every((file) => existsSync(join(directory, file)));
}

/**
 * The flag that points XLA at the first of these folders that holds the toolkit. If the user's
 * `XLA_FLAGS` name a folder, only that one is checked, and no flag is needed.
 *
 * @throws `ERR_BACKEND_UNAVAILABLE`, naming the file that is missing.
 */
export function toolkitFlags(candidates: string[]): XlaFlags {
  const chosen = usersXlaFlag(FLAG);
  const directories = chosen ? [chosen] : candidates;
  const holding = (file: string): string | undefined =>
    directories.find((directory) => existsSync(join(directory, file)));
  // XLA also takes ptxas from the PATH, where Debian's packages put it.
  const isOnPath = which.sync('ptxas', { nothrow: true }) !== null;
  const found = directories.find(isToolkit) ?? (isOnPath ? holding(LIBDEVICE) : undefined);
  if (found) return chosen ? {} : { [FLAG]: found };

  const missing = [...(isOnPath ? [] : [PTXAS]), LIBDEVICE].filter((file) => !holding(file));
  const files = missing.join(' and ') || `${PTXAS} and ${LIBDEVICE} together`;
  const places = chosen ? `${chosen}, which XLA_FLAGS names` : `any of ${directories.join(', ')}`;
  throw new SidelogError(
    'ERR_BACKEND_UNAVAILABLE',
    `XLA cannot compile without CUDA's ${files}, not found in ${places} ` +
      `(XLA_FLAGS=--${FLAG}=FOLDER names a toolkit)`,
  );
}
