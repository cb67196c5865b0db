import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import which from 'which';
import { whileLocked } from './lock.js';

/** The root of the checkout. */
export const ROOT_DIR: string = join(import.meta.dirname, '../..');
/** The ignored folder that holds downloaded tools. */
export const CACHE_DIR: string = join(ROOT_DIR, '.cache');

const conda = ['micromamba', 'mamba', 'conda'].find((name) => which.sync(name, { nothrow: true }));
const NO_CONDA = 'none of micromamba, mamba and conda is on the PATH';

/**
 * Whether tests that need programs from conda-forge can run. If not, it says so in a line, and
 * under `CI=true` it throws, so that CI cannot pass by skipping.
 */
export function hasConda(): boolean {
  if (conda) return true;
  if (process.env.CI === 'true') throw new Error(`Cannot run the integration tests: ${NO_CONDA}`);
  console.warn(`Skipping integration tests: ${NO_CONDA}`);
  return false;
}

/** Installs conda-forge packages into the cache, unless they are there, and returns their `bin`. */
export function condaEnvironment(name: string, packages: string[]): string {
  const prefix = join(CACHE_DIR, 'conda', name);
  // Written last, so that an interrupted install is done again.
  const receipt = join(prefix, 'packages.txt');
  const wanted = packages.join('\n');
  const isInstalled = (): boolean =>
    existsSync(receipt) && readFileSync(receipt, 'utf8') === wanted;
  if (!isInstalled()) {
    if (!conda) throw new Error(`Cannot install ${name}: ${NO_CONDA}`);
    // Test files run side by side, and several may want the same packages.
    whileLocked(`${prefix}.lock`, () => {
      if (isInstalled()) return;
      rmSync(prefix, { recursive: true, force: true });
      const options = ['--yes', '--quiet', '--override-channels', '--channel', 'conda-forge'];
      execFileSync(conda, ['create', '--prefix', prefix, ...options, ...packages]);
      writeFileSync(receipt, wanted);
    });
  }
  return join(prefix, 'bin');
}

/** The `bin` of MinIO and TensorBoard. TensorBoard reads `s3://` only with boto3 and no TensorFlow. */
export function serversBin(): string {
  return condaEnvironment('servers', [
    'python=3.11',
    'minio-server',
    'tensorboard',
    'boto3',
    'setuptools<81',
  ]);
}

/** The `bin` of a Python that has pycocotools and scikit-learn. */
export function metricsBin(): string {
  return condaEnvironment('metrics', ['python=3.11', 'pycocotools', 'scikit-learn']);
}
