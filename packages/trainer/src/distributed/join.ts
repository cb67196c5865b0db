import { messageOf, SidelogError } from '@pkg/shared/errors';
import { ALONE, type Cluster } from './cluster.js';
import { findLaunch, type Launch } from './launcher.js';
import type { Mpi } from './mpi.js';
import { MpiCluster } from './mpi-cluster.js';

let started: Promise<Mpi> | undefined;

/** Joins the job that this process was launched into. MPI starts once, for all of its runs. */
export async function joinCluster(): Promise<Cluster> {
  const launch = findLaunch();
  if (!launch) return ALONE;
  started ??= startMpi(launch);
  return new MpiCluster(await started);
}

async function startMpi(launch: Launch): Promise<Mpi> {
  try {
    // Loaded only here, because koffi is an optional peer.
    const { openMpi } = await import('./mpi.js').catch((cause) => {
      throw new Error('the package koffi did not load (npm install koffi)', { cause });
    });
    return openMpi(launch);
  } catch (cause) {
    throw new SidelogError(
      'ERR_MPI',
      `${launch.variable} says that this is one of ${launch.worldSize} processes, but they cannot ` +
        `train together: ${messageOf(cause)}. Launch with srun or with the mpirun of Open MPI or ` +
        'MPICH, and set SIDELOG_MPI_LIBRARY if its library is not on the library path',
      { cause },
    );
  }
}
