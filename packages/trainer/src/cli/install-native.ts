import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { isToolkit } from '../backend/cuda/toolkit.js';
import {
  LIBRARY_DIR,
  SETUP_DIR,
  SETUP_PACKAGE,
  SETUP_PACKAGE_DIR,
  TFJS_DIR,
} from '../backend/native/location.js';
import { ADDON_DIR, runOwnInstaller } from './own-installer.js';
import { npmInstall, runStep } from './run-step.js';

/** Later builds need a newer libstdc++ than Debian 12's, which Node has loaded by then. */
const LIBTENSORFLOW = 'libtensorflow=2.15.0';

/** The version of CUDA that TensorFlow 2.15 was released for. */
const CUDA_VERSION = '12.2';

/** What conda installs for each build. The CUDA build itself depends on none of CUDA's packages. */
const CONDA_PACKAGES = {
  cpu: [`${LIBTENSORFLOW}=cpu*`],
  cuda: [
    `${LIBTENSORFLOW}=cuda12*`,
    `cuda-version=${CUDA_VERSION}`,
    'cudnn=8',
    ...['cuda-cudart', 'libcublas', 'libcufft', 'libcurand', 'libcusolver', 'libcusparse'],
    // ptxas and libdevice.
    ...['cuda-nvcc-tools', 'cuda-nvvm-tools'],
  ],
};

/** Which of conda-forge's builds of libtensorflow. */
export type Build = 'cpu' | 'cuda';

/** Whether what is installed is conda-forge's CUDA build, the only one that comes with a toolkit. */
export function hasCudaBuild(): boolean {
  return isToolkit(LIBRARY_DIR);
}

/**
 * Installs and builds the native package in an empty `SETUP_DIR`: on conda-forge's libtensorflow if
 * `conda` names a tool, and otherwise on the one that the package's own installer downloads.
 */
export function installNative(conda: string | undefined, build: Build): void {
  if (conda === undefined) {
    installPackage();
    runOwnInstaller(SETUP_PACKAGE_DIR);
    return;
  }
  installLibrary(conda, build);
  installPackage();
  mkdirSync(join(SETUP_PACKAGE_DIR, 'deps'));
  for (const name of ['lib', 'include']) {
    // Relative, so that the project can be moved.
    symlinkSync(`../../../../libtensorflow/${name}`, join(SETUP_PACKAGE_DIR, 'deps', name));
  }
  buildAddon();
}

/** The package's own build would need Python and make too, and fails if the path has a space. */
function buildAddon(): void {
  mkdirSync(join(SETUP_PACKAGE_DIR, ADDON_DIR), { recursive: true });
  const linking =
    process.platform === 'darwin'
      ? ['-undefined', 'dynamic_lookup', '-Wl,-rpath,@loader_path/../../deps/lib']
      : ['-Wl,-rpath,$ORIGIN/../../deps/lib'];
  const args = [
    ...['-std=c++17', '-O2', '-shared', '-fPIC', '-pthread', '-DNAPI_VERSION=8'],
    ...['-Ideps/include', '-I../../node-api-headers/include'],
    ...['binding/tfjs_backend.cc', 'binding/tfjs_binding.cc'],
    ...['-Ldeps/lib', '-ltensorflow', '-ltensorflow_framework', ...linking],
    ...['-o', `${ADDON_DIR}/tfjs_binding.node`],
  ];
  const compiler = process.env.CXX ?? 'c++';
  runStep(`Building the addon with the C++ compiler, ${compiler}`, compiler, args, {
    cwd: SETUP_PACKAGE_DIR,
  });
}

function installPackage(): void {
  const { version } = JSON.parse(readFileSync(join(TFJS_DIR, 'package.json'), 'utf8'));
  npmInstall(`Installing ${SETUP_PACKAGE} ${version}`, SETUP_DIR, {
    // This link satisfies the package's dependency on TensorFlow.js, so npm fetches no second copy.
    '@tensorflow/tfjs': 'file:../@tensorflow/tfjs',
    [SETUP_PACKAGE]: version,
    'node-api-headers': '^1.5.0',
  });
}

function installLibrary(conda: string, build: Build): void {
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  // conda refuses a CUDA build where it finds no driver, as in an image build.
  const env = build === 'cuda' ? { CONDA_OVERRIDE_CUDA: CUDA_VERSION } : {};
  runStep(
    `Installing conda-forge's libtensorflow (${build} build) with ${conda}`,
    conda,
    ['create', '--yes', '--prefix', LIBRARY_DIR, ...channel, ...CONDA_PACKAGES[build]],
    { cwd: SETUP_DIR, env },
  );
}
