// Stand-ins for what other machines have, such as an NVIDIA card.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { cpuXlaEnv, scratchDir } from '@pkg/harness';

/** Writes files by their paths within a folder, each of them executable, and returns the folder. */
export function writeFiles(directory, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content, { mode: 0o755 });
  }
  return directory;
}

/** A PATH on which these shell scripts come before the machine's own programs. */
export function pathWith(scripts, path = process.env.PATH) {
  const files = Object.entries(scripts).map(([name, body]) => [name, `#!/bin/sh\n${body}\n`]);
  return writeFiles(scratchDir(), Object.fromEntries(files)) + delimiter + path;
}

/** The body of an `nvidia-smi` that lists so many cards. */
export function nvidiaSmi(cards, driver = '580.65.06', capability = '9.0') {
  const each = (line) => Array.from({ length: cards }, (_, index) => line(index)).join('\n');
  const listing = each((index) => `GPU ${index}: Stand-in (UUID: GPU-${index})`);
  if (cards === 0) return 'exit 6';
  const refusal = `echo 'Field "compute_cap" is not a valid field to query.'; exit 2`;
  const isOld = Number.parseFloat(driver) < 500;
  return `case $1 in
    -L) echo '${listing}';;
    *compute_cap*) ${isOld ? refusal : `echo '${each(() => capability)}'`};;
    *driver_version*) echo '${each(() => driver)}';;
  esac`;
}

/** This process's environment, less whatever bears on the choice of a plugin or a card. */
export function plainEnv() {
  const chosen = /^(CUDA_|XLA_|SIDELOG_XLA_|SLURM_|TF_|NVIDIA_TF32|PYTHONPATH$|LD_PRELOAD$)/;
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !chosen.test(name)));
}

/** The environment in which the plugin of {@link pluginFiles} works. */
export function standInEnv() {
  const { SIDELOG_XLA_PLUGIN, LD_PRELOAD } = cpuXlaEnv();
  return { STAND_IN_CPU_PLUGIN: SIDELOG_XLA_PLUGIN, LD_PRELOAD };
}

let built: Buffer | undefined;

/** The file of JAX's plugin wheel, with XLA's CPU compiler behind it. */
export function pluginFiles(cuda) {
  if (!built) {
    const output = join(scratchDir(), 'plugin.so');
    const source = join(import.meta.dirname, 'stand-in-cuda.c');
    execFileSync(process.env.CC ?? 'cc', ['-shared', '-fPIC', source, '-o', output, '-ldl']);
    built = readFileSync(output);
  }
  return { [`jax_plugins/xla_cuda${cuda}/xla_cuda_plugin.so`]: built };
}

/** The two files of NVIDIA's wheels that XLA compiles with. */
export function toolkitFiles(cuda) {
  const folder = cuda === 12 ? 'nvidia/cuda_nvcc' : 'nvidia/cu13';
  return { [`${folder}/bin/ptxas`]: '', [`${folder}/nvvm/libdevice/libdevice.10.bc`]: '' };
}

/** A folder of Python packages after `pip install 'jax-cudaN-plugin[with-cuda]'`. */
export function sitePackages(...versions) {
  const files = versions.map((cuda) => ({ ...pluginFiles(cuda), ...toolkitFiles(cuda) }));
  return writeFiles(join(scratchDir(), 'site packages'), Object.assign({}, ...files));
}

/** Code after which a process seems to have loaded a libstdc++ that ends at `GLIBCXX_3.4.<last>`. */
export function withLibstdcxx(last) {
  const versions = Array.from({ length: last + 1 }, (_, index) => `GLIBCXX_3.4.${index}\0`);
  const folder = writeFiles(scratchDir(), { 'libstdc++.so.6': versions.join('') });
  const report = { sharedObjects: [join(folder, 'libstdc++.so.6')] };
  return `process.report.getReport = () => (${JSON.stringify(report)});`;
}
