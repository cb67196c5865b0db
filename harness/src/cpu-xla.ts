import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { condaEnvironment, ROOT_DIR } from './conda.js';

const SOURCE_DIR = join(ROOT_DIR, 'harness/cpu-xla');

/**
 * The environment in which `useBackend('xla')` runs on XLA's CPU compiler. The first call installs
 * that compiler (1.2 GB) and builds the plugin, which takes about a minute.
 */
export function cpuXlaEnv(): { SIDELOG_XLA_PLUGIN: string; LD_PRELOAD: string } {
  const prefix = dirname(condaEnvironment('xla', ['libtensorflow_cc=2.19.1=cpu_h944eb50_55']));
  const source = join(SOURCE_DIR, 'plugin.cc');
  const version = createHash('sha256').update(readFileSync(source)).digest('hex').slice(0, 8);
  const plugin = join(prefix, `cpu-plugin-${version}.so`);
  if (!existsSync(plugin)) build(source, prefix, plugin);
  // The library needs a newer libstdc++ than the system's, which Node would load first.
  return { SIDELOG_XLA_PLUGIN: plugin, LD_PRELOAD: join(prefix, 'lib/libstdc++.so.6') };
}

function build(source: string, prefix: string, plugin: string): void {
  const thirdParty = join(prefix, 'include/tensorflow/third_party');
  const includes = [
    join(SOURCE_DIR, 'stubs'),
    join(prefix, 'include'),
    join(thirdParty, 'xla'),
    join(thirdParty, 'xla/third_party/tsl'),
    thirdParty,
  ];
  const draft = `${plugin}.${process.pid}`;
  execFileSync(process.env.CXX ?? 'c++', [
    ...['-std=c++17', '-O1', '-DNDEBUG', '-w', '-shared', '-fPIC', source, '-o', draft],
    ...includes.map((directory) => `-I${directory}`),
    ...[`-L${prefix}/lib`, '-ltensorflow_cc', '-Wl,-rpath,$ORIGIN/lib'],
  ]);
  renameSync(draft, plugin);
}
