import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import which from 'which';
import {
  SETUP_DIR,
  SETUP_PACKAGE,
  SETUP_PACKAGE_DIR,
  TFJS_DIR,
} from '../backend/native/location.js';
import { hasNvidiaGpu } from '../backend/native/nvidia.js';

/** Later builds need a newer libstdc++ than Debian 12's, which Node has loaded by then. */
const LIBTENSORFLOW = 'libtensorflow=2.15.0';
const LIBRARY_DIR = join(SETUP_DIR, 'libtensorflow');

/** The conda tool on the PATH, if there is one and conda-forge has libtensorflow for this system. */
export function findConda(): string | undefined {
  if (process.platform === 'win32') return undefined;
  return ['micromamba', 'mamba', 'conda'].find((name) => which.sync(name, { nothrow: true }));
}

/**
 * Installs and builds the native package in a new `SETUP_DIR`, on conda-forge's libtensorflow if `conda` names a
 * tool, and otherwise on the one that the package's own installer downloads.
 */
export function installNative(conda: string | undefined): void {
  mkdirSync(SETUP_DIR);
  installPackage();
  if (conda === undefined) {
    run("Running the package's own installer", 'npm', ['run', 'install'], SETUP_PACKAGE_DIR);
    return;
  }
  installLibrary(conda);
  mkdirSync(join(SETUP_PACKAGE_DIR, 'deps'));
  for (const name of ['lib', 'include']) {
    // Relative, so that the project can be moved.
    symlinkSync(`../../../../libtensorflow/${name}`, join(SETUP_PACKAGE_DIR, 'deps', name));
  }
  buildAddon();
}

/** The package's own build would need Python and make too, and fails if the path has a space. */
function buildAddon(): void {
  mkdirSync(join(SETUP_PACKAGE_DIR, 'lib/napi-v8'), { recursive: true });
  const linking =
    process.platform === 'darwin'
      ? ['-undefined', 'dynamic_lookup', '-Wl,-rpath,@loader_path/../../deps/lib']
      : ['-Wl,-rpath,$ORIGIN/../../deps/lib'];
  const args = [
    ...['-std=c++17', '-O2', '-shared', '-fPIC', '-pthread', '-DNAPI_VERSION=8'],
    ...['-Ideps/include', '-I../../node-api-headers/include'],
    ...['binding/tfjs_backend.cc', 'binding/tfjs_binding.cc'],
    ...['-Ldeps/lib', '-ltensorflow', '-ltensorflow_framework', ...linking],
    ...['-o', 'lib/napi-v8/tfjs_binding.node'],
  ];
  const compiler = process.env.CXX ?? 'c++';
  run(`Building the addon with the C++ compiler, ${compiler}`, compiler, args, SETUP_PACKAGE_DIR);
}

function installPackage(): void {
  const { version } = JSON.parse(readFileSync(join(TFJS_DIR, 'package.json'), 'utf8'));
  // The link meets the package's own need for TensorFlow.js, so npm fetches no second copy.
  const dependencies = {
    '@tensorflow/tfjs': 'file:../@tensorflow/tfjs',
    [SETUP_PACKAGE]: version,
    'node-api-headers': '^1.5.0',
  };
  writeFileSync(join(SETUP_DIR, 'package.json'), JSON.stringify({ private: true, dependencies }));
  const flags = ['--ignore-scripts', '--no-install-links', '--bin-links', '--no-audit'];
  run(`Installing ${SETUP_PACKAGE} ${version}`, 'npm', ['install', '--prefix=.', ...flags]);
}

function installLibrary(conda: string): void {
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  const create = (build: 'cuda' | 'cpu'): void =>
    run(`Installing conda-forge's libtensorflow (${build} build) with ${conda}`, conda, [
      ...['create', '--yes', '--prefix', LIBRARY_DIR, ...channel],
      `${LIBTENSORFLOW}=${build}*`,
    ]);
  if (hasNvidiaGpu()) {
    try {
      create('cuda');
      return;
    } catch (error) {
      console.error(`${(error as Error).message}\nGoing on without the GPU.`);
      rmSync(LIBRARY_DIR, { recursive: true, force: true });
    }
  }
  create('cpu');
}

/** Runs one step, and shows its output only if it fails. */
function run(step: string, command: string, args: string[], cwd: string = SETUP_DIR): void {
  console.log(`${step}…`);
  const { status, error, stdout, stderr } = spawnSync(command, args, {
    cwd,
    encoding: 'utf8',
    maxBuffer: Number.POSITIVE_INFINITY,
    // There, npm is a batch file.
    shell: process.platform === 'win32',
  });
  if (status === 0) return;
  const output = error?.message ?? `${stdout}${stderr}`.trim().split('\n').slice(-30).join('\n');
  throw new SidelogError('ERR_SETUP_FAILED', `${step} failed:\n${output}`);
}
