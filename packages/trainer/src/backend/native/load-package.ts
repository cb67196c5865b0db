import { createRequire } from 'node:module';
import { delimiter, join } from 'node:path';
import util from 'node:util';
import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { isToolkit, toolkitFlags } from '../cuda/toolkit.js';
import { setXlaFlags } from '../cuda/xla-flags.js';
import { LIBRARY_DIR, nativePackageDirs, SETUP_PACKAGE_DIR, TFJS_DIR } from './location.js';

const require = createRequire(import.meta.url);

/** A native package that has loaded. */
export interface NativePackage {
  /** What `require('@tensorflow/tfjs-node-gpu')` gives, `node` included. */
  module: typeof tf & { node: unknown };
  /** Its name on npm. */
  name: string;
  directory: string;
}

/**
 * Loads the best native package that works, and makes it the backend. Its kernels are not corrected
 * yet.
 *
 * @throws `ERR_BACKEND_UNAVAILABLE`, saying what is wrong with each package that is installed.
 */
export function loadNativePackage(): NativePackage {
  // TensorFlow's failures arrive as exceptions; the rest of its log is noise unless asked for.
  process.env.TF_CPP_MIN_LOG_LEVEL ??= '3';
  restoreRemovedUtilities();

  // Two libtensorflows cannot share a process, so one that the program has imported comes first.
  const installed = nativePackageDirs();
  const imported = installed.filter((dir) => require.cache[join(dir, 'dist/index.js')]?.loaded);
  const faults: string[] = [];
  for (const directory of imported.length > 0 ? imported : installed) {
    const { name } = require(join(directory, 'package.json')) as { name: string };
    try {
      if (directory === SETUP_PACKAGE_DIR && imported.length === 0) useOwnToolkit();
      return { module: requireNative(directory), name, directory };
    } catch (error) {
      faults.push(`${name} ${explain(error)}`);
    }
  }
  const reason = faults.length > 0 ? faults.join('; ') : 'no native package is installed';
  throw new SidelogError('ERR_BACKEND_UNAVAILABLE', reason);
}

/**
 * Points TensorFlow at the CUDA toolkit that `setup` installed. A CUDA build needs one, because it
 * compiles some kernels on first use, such as the `Sqrt` in Adam.
 */
function useOwnToolkit(): void {
  if (!isToolkit(LIBRARY_DIR)) return;
  // TensorFlow's convolution autotuner looks for ptxas on the PATH, and ignores the XLA flag.
  process.env.PATH = [process.env.PATH, join(LIBRARY_DIR, 'bin')].filter(Boolean).join(delimiter);
  setXlaFlags(toolkitFlags([LIBRARY_DIR]));
}

function requireNative(directory: string): NativePackage['module'] {
  const itsTfjs = require.resolve('@tensorflow/tfjs/package.json', { paths: [directory] });
  if (itsTfjs !== join(TFJS_DIR, 'package.json')) {
    throw new Error('it has a second copy of @tensorflow/tfjs; install the same version of both');
  }
  const kernelsBefore = tf.getKernelsForBackend('tensorflow').length;
  try {
    return require(directory);
  } catch (error) {
    // A package registers its kernels before it can fail. If they stayed, the next package would
    // warn that each is already registered.
    for (const { kernelName } of tf.getKernelsForBackend('tensorflow').slice(kernelsBefore)) {
      tf.unregisterKernel(kernelName, 'tensorflow');
    }
    throw error;
  }
}

function explain(error: unknown): string {
  const [firstLine] = messageOf(error).split('\n');
  const unbuilt = codeOf(error) === undefined && firstLine.includes('tfjs_binding.node');
  return unbuilt ? 'is installed but not built' : `does not load (${firstLine})`;
}

/** The native packages call two functions that Node 23 removed. */
function restoreRemovedUtilities(): void {
  Object.assign(util, {
    isArray: Array.isArray,
    isNullOrUndefined: (value: unknown): boolean => value === null || value === undefined,
  });
}
