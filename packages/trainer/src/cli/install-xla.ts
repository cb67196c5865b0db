import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { messageOf, SidelogError } from '@pkg/shared/errors';
import which from 'which';
import type { CudaVersion } from '../backend/cuda/nvidia.js';
import { SETUP_XLA_DIR, WHEELS_DIR } from '../backend/xla/location.js';
import { pluginIn } from '../backend/xla/plugin.js';
import { npmInstall, runStep } from './run-step.js';

const require = createRequire(import.meta.url);

/**
 * The backend is written against the plugin's release 0.11. An older Python gets an older release.
 */
const RELEASES = '<0.12';

/**
 * Installs JAX's CUDA plugin and NVIDIA's libraries in `WHEELS_DIR`, for the first of these versions
 * of CUDA that pip can get, and gives the plugin's path. CUDA 13's plugin needs Python 3.11.
 */
export function installWheels([version, ...others]: CudaVersion[]): string {
  if (process.platform !== 'linux') {
    throw new SidelogError('ERR_SETUP_FAILED', "XLA's CUDA plugin exists only for Linux and WSL 2");
  }
  const python = findPythonWithPip();
  try {
    return pipInstall(python, version);
  } catch (error) {
    if (others.length === 0) throw error;
    console.log(`Passing over CUDA ${version}: ${messageOf(error)}`);
    rmSync(WHEELS_DIR, { recursive: true, force: true });
    return installWheels(others);
  }
}

function pipInstall(python: string, version: CudaVersion): string {
  const name = `jax-cuda${version}-plugin`;
  const flags = ['--target', WHEELS_DIR, '--only-binary=:all:', '--no-compile', '--no-input'];
  runStep(
    `Installing ${name} and CUDA's libraries with pip (a few gigabytes)`,
    python,
    ['-m', 'pip', 'install', ...flags, `${name}[with-cuda]${RELEASES}`],
    // Neither setting is meant for an install into a folder, and either would stop it.
    { cwd: SETUP_XLA_DIR, env: { PIP_USER: '0', PIP_REQUIRE_VIRTUALENV: '0' } },
  );
  const plugin = pluginIn(WHEELS_DIR, version);
  if (existsSync(plugin)) return plugin;
  throw new SidelogError('ERR_SETUP_FAILED', `pip installed ${name}, but there is no ${plugin}`);
}

/** The first Python on the PATH may have no pip, as in an environment that uv made. */
function findPythonWithPip(): string {
  const python = ['python3', 'python']
    .flatMap((name) => which.sync(name, { all: true, nothrow: true }) ?? [])
    .find((path) => spawnSync(path, ['-m', 'pip', '--version']).status === 0);
  if (python) return python;
  throw new SidelogError(
    'ERR_SETUP_FAILED',
    "XLA's plugin comes as Python wheels, and no Python on the PATH has pip; install python3-pip",
  );
}

/** Installs koffi, through which the plugin is called, unless it is there. */
export function installKoffi(): void {
  if (hasKoffi()) return;
  const { koffi } = require('../../package.json').peerDependencies;
  mkdirSync(SETUP_XLA_DIR, { recursive: true });
  npmInstall('Installing koffi', SETUP_XLA_DIR, { koffi });
}

function hasKoffi(): boolean {
  const folders = [...(require.resolve.paths('koffi') ?? []), `${SETUP_XLA_DIR}/node_modules`];
  return folders.some((folder) => existsSync(`${folder}/koffi/package.json`));
}
