import { readFileSync } from 'node:fs';
import which from 'which';

/** The version of libstdc++ that conda-forge's libtensorflow needs. It came with GCC 12. */
const LIBSTDCXX_VERSION = 'GLIBCXX_3.4.30';

/** The conda tool on the PATH, if there is one and conda-forge's libtensorflow can run here. */
export function findConda(): string | undefined {
  if (whyNotConda()) return undefined;
  return ['micromamba', 'mamba', 'conda'].find((name) => which.sync(name, { nothrow: true }));
}

/** Why conda-forge's libtensorflow cannot run on this system, if it cannot. */
export function whyNotConda(): string | undefined {
  const { platform, arch } = process;
  if (platform === 'darwin') return undefined;
  if (platform !== 'linux' || arch !== 'x64') {
    return `conda-forge has no libtensorflow for ${platform} ${arch}`;
  }
  // conda brings a newer libstdc++, but a process has only one, and Node has loaded its own by then.
  const { sharedObjects } = process.report.getReport() as { sharedObjects: string[] };
  const loaded = sharedObjects.find((path) => path.includes('/libstdc++.so'));
  if (loaded === undefined || readFileSync(loaded).includes(LIBSTDCXX_VERSION)) return undefined;
  return `conda-forge's libtensorflow needs ${LIBSTDCXX_VERSION}, which ${loaded} lacks`;
}
