import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';

/** The variables in which launchers other than Slurm number the processes of one machine. */
const LOCAL_RANKS = [
  'OMPI_COMM_WORLD_LOCAL_RANK',
  'MPI_LOCALRANKID',
  'MV2_COMM_WORLD_LOCAL_RANK',
  'PALS_LOCAL_RANKID',
  'LOCAL_RANK',
];

/** This process's place among those of its job on the same machine. */
export interface LocalRank {
  index: number;
  /** The variable that gave it. */
  variable: string;
  /** Whether the launcher gave only the rank in the whole job, which stands in for it. */
  isGuess: boolean;
}

/** The local rank, if a launcher gives one. SageMaker gives none: it starts one process a host. */
export function findLocalRank(): LocalRank | undefined {
  const { env } = process;
  const isOneOfSeveral = (size: string): boolean => Number(env[size]) > 1;
  const local = LOCAL_RANKS.find((name) => env[name]);
  if (local) return read(local, false);
  // Slurm's variable comes after those, because all the processes of a launcher inside a Slurm job
  // inherit one value of it. A batch script has it too. Only the tasks of an `srun` each get their
  // own.
  if (env.SLURM_LOCALID && isOneOfSeveral('SLURM_STEP_NUM_TASKS')) {
    return read('SLURM_LOCALID', false);
  }
  if (env.PMI_RANK && isOneOfSeveral('PMI_SIZE')) return read('PMI_RANK', true);
  if (env.RANK && isOneOfSeveral('WORLD_SIZE')) return read('RANK', true);
  return undefined;
}

/** The warning for a backend that cannot choose a card. Local rank 0 gets none. */
export function sharedCardWarning(reason: string): string | undefined {
  const rank = findLocalRank();
  if (!rank?.index) return undefined;
  return `${reason}, so this rank (${rank.variable}=${rank.index}) may share its card with others`;
}

function read(variable: string, isGuess: boolean): LocalRank {
  const value = process.env[variable] ?? '';
  if (!/^\d+$/.test(value)) {
    throw new SidelogError('ERR_MPI', `${variable}=${describe(value)} is not a rank`);
  }
  return { index: Number(value), variable, isGuess };
}
