// Finds a PJRT plugin, without loading it.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import {
  CUDA_VERSIONS,
  type CudaVersion,
  hasNvidiaGpu,
  supportedCudaVersions,
} from '../cuda/nvidia.js';
import { SETUP_XLA_DIR } from './location.js';

/** The file in which `setup` leaves the path of the plugin that it chose. */
const RECORD = join(SETUP_XLA_DIR, 'plugin.txt');

/**
 * The plugin to use: the one that `SIDELOG_XLA_PLUGIN` names, or else the one that `setup` chose.
 * Only if there is neither does it start Python, to look among Python's packages.
 */
export function findPlugin(): string | undefined {
  return namedPlugin() ?? recordedPlugin() ?? pythonPlugins().at(0);
}

/**
 * The plugin that `SIDELOG_XLA_PLUGIN` names.
 *
 * @throws `ERR_BACKEND_UNAVAILABLE` if there is no such file.
 */
export function namedPlugin(): string | undefined {
  const name = process.env.SIDELOG_XLA_PLUGIN;
  if (!name) return undefined;
  if (existsSync(name)) return resolve(name);
  throw new SidelogError(
    'ERR_BACKEND_UNAVAILABLE',
    `SIDELOG_XLA_PLUGIN names ${name}, which does not exist`,
  );
}

/** The plugin that `setup` chose, if it is still there. */
export function recordedPlugin(): string | undefined {
  if (!existsSync(RECORD)) return undefined;
  const plugin = resolve(SETUP_XLA_DIR, readFileSync(RECORD, 'utf8'));
  return existsSync(plugin) ? plugin : undefined;
}

/** Makes a plugin the one that {@link recordedPlugin} gives. */
export function recordPlugin(plugin: string): void {
  mkdirSync(SETUP_XLA_DIR, { recursive: true });
  // The path of a plugin that `setup` installed is stored as relative, so that the project can be
  // moved.
  const isOurs = plugin.startsWith(SETUP_XLA_DIR);
  writeFileSync(RECORD, isOurs ? relative(SETUP_XLA_DIR, plugin) : plugin);
}

/** Where JAX's wheels put the CUDA plugin, in a folder of Python packages. */
export function pluginIn(sitePackages: string, version: CudaVersion): string {
  return join(sitePackages, `jax_plugins/xla_cuda${version}/xla_cuda_plugin.so`);
}

/** JAX's CUDA plugins in the Python on the PATH. Those that suit the driver come first. */
export function pythonPlugins(): string[] {
  const folders = new Set(['python3', 'python'].flatMap(importPathOf));
  const pluginsFor = (versions: readonly CudaVersion[]): string[] =>
    versions
      .flatMap((version) => [...folders].map((folder) => pluginIn(folder, version)))
      .filter((plugin) => existsSync(plugin));
  const all = pluginsFor(CUDA_VERSIONS);
  return all.length > 1 ? [...new Set([...pluginsFor(supportedCudaVersions()), ...all])] : all;
}

function importPathOf(python: string): string[] {
  const { status, stdout } = spawnSync(python, ['-c', 'import sys; print(*sys.path, sep="\\n")'], {
    encoding: 'utf8',
    timeout: 30_000,
  });
  return status === 0 ? stdout.split('\n').filter(Boolean) : [];
}

/**
 * What a plugin is built for. Its options must be chosen before it can be queried, so this goes by
 * its name.
 */
export function targetOf(plugin: string): 'cuda' | 'cpu' | 'other' {
  const name = basename(plugin).toLowerCase();
  // XLA's own build has "gpu" in its name, for CUDA and for ROCm alike.
  if (name.includes('cuda') || (name.includes('gpu') && hasNvidiaGpu())) return 'cuda';
  return name.includes('cpu') ? 'cpu' : 'other';
}

/** The folders that may hold the CUDA toolkit for a plugin, best first. */
export function toolkitDirsFor(plugin: string): string[] {
  const sitePackages = resolve(plugin, '../../..');
  const isCuda12 = basename(dirname(plugin)) === 'xla_cuda12';
  const wheel = join(sitePackages, 'nvidia', isCuda12 ? 'cuda_nvcc' : 'cu13');
  const condaPrefix = resolve(sitePackages, '../../..');
  const named = ['CUDA_ROOT', 'CUDA_HOME', 'CUDA_PATH'].flatMap((name) => process.env[name] || []);
  return [wheel, condaPrefix, ...named, '/usr/local/cuda', '/opt/cuda', '/usr/lib/cuda'];
}
