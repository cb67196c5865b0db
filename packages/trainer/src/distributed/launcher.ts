import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';

/** The variables in which launchers give the rank and the number of ranks, the most specific first. */
const LAUNCHERS = [
  ['OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE'],
  ['PMI_RANK', 'PMI_SIZE'],
  ['RANK', 'WORLD_SIZE'],
  ['SLURM_PROCID', 'SLURM_STEP_NUM_TASKS'],
] as const;

/** What a launcher says of this process. */
export interface Launch {
  worldSize: number;
  /** The variable that gave the size. */
  variable: (typeof LAUNCHERS)[number][1] | 'SM_HOSTS';
}

/** How this process was launched, if it is one of several. */
export function findLaunch(): Launch | undefined {
  const { env } = process;
  const found = LAUNCHERS.find(([rank, size]) => env[rank] && env[size]);
  if (!found) return sageMakerLaunch();
  const [rank, worldSize] = found.map((name) => Number(env[name]));
  if (!(Number.isInteger(rank) && Number.isInteger(worldSize) && rank >= 0 && rank < worldSize)) {
    const settings = found.map((name) => `${name}=${describe(env[name])}`).join(' and ');
    throw new SidelogError('ERR_MPI', `${settings} are not a rank and a number of ranks`);
  }
  return worldSize > 1 ? { worldSize, variable: found[1] } : undefined;
}

/** SageMaker starts the script on every host of a job, whether or not it was asked for MPI. */
function sageMakerLaunch(): Launch | undefined {
  const { length } = JSON.parse(process.env.SM_HOSTS || '[]') as string[];
  return length > 1 ? { worldSize: length, variable: 'SM_HOSTS' } : undefined;
}
