import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const require = createRequire(import.meta.url);

/** The native package that `tfjs-trainer setup` installs. Without a GPU, it runs on the CPU. */
export const SETUP_PACKAGE = '@tensorflow/tfjs-node-gpu';

/** The folder of the one copy of TensorFlow.js that the trainer and the native package share. */
export const TFJS_DIR: string = dirname(require.resolve('@tensorflow/tfjs/package.json'));

/**
 * The folder that `tfjs-trainer setup` installs into. It is in the `node_modules` that holds
 * TensorFlow.js, so that the native package finds that copy. Its name starts with a dot, so `npm
 * install` never prunes it.
 */
export const SETUP_DIR: string = join(TFJS_DIR, '../../.sidelog');

/** The folder of the native package that `tfjs-trainer setup` installs. */
export const SETUP_PACKAGE_DIR: string = join(SETUP_DIR, 'node_modules', SETUP_PACKAGE);

/** The conda environment in which `setup` puts libtensorflow and, for a GPU, CUDA. */
export const LIBRARY_DIR: string = join(SETUP_DIR, 'libtensorflow');

/** The folders of the native packages that are installed, working or not, best first. */
export function nativePackageDirs(): string[] {
  const own = [SETUP_PACKAGE, '@tensorflow/tfjs-node'].flatMap((name) => {
    try {
      return dirname(require.resolve(`${name}/package.json`));
    } catch {
      return [];
    }
  });
  return existsSync(SETUP_PACKAGE_DIR) ? [...own, SETUP_PACKAGE_DIR] : own;
}
