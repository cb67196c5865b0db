// The few MPI calls that data parallelism needs, on the system's library. MPI's default handler
// ends the job on any error, so no call's status needs checking.
import { messageOf } from '@pkg/shared/errors';
import koffi, { type LibraryHandle } from 'koffi';
import type { Launch } from './launcher.js';

/** Collective calls on all ranks of the job. */
export interface Mpi {
  readonly library: string;
  readonly rank: number;
  readonly worldSize: number;
  sum(values: Float32Array): void;
  gather(bytes: Uint8Array): Uint8Array[];
  /** Gives rank 0's bytes. */
  broadcast(bytes: Uint8Array): Uint8Array;
  /** Whether other ranks may be waiting for this one in a collective call. */
  isAwaited: boolean;
}

/** The two binary interfaces differ in what a handle is, and in the value of `MPI_IN_PLACE`. */
interface Abi {
  handle: 'void *' | 'int';
  inPlace: number;
  world: unknown;
  float: unknown;
  byte: unknown;
  sum: unknown;
}

/** The libraries that share a binary interface. */
interface Family {
  names: string[];
  /** Whether its symbols go into the global scope, where Open MPI's plug-ins look them up. */
  isGlobal: boolean;
}

const OPEN_MPI: Family = { names: ['libmpi.so.40', 'libmpi.40.dylib'], isGlobal: true };
/** Intel MPI, MVAPICH and Cray's MPI share MPICH's interface. */
const MPICH: Family = {
  names: ['libmpich.so.12', 'libmpi.so.12', 'libmpi.12.dylib'],
  isGlobal: false,
};
/** MPI counts in 32-bit integers. */
const MAX_COUNT = 2 ** 30;
/** Many MPI builds send through the UCX library, which reads these variables as it loads. */
const UCX_DEFAULTS = {
  // Otherwise it rewrites the code of `mmap` and `brk`, and a thread that is calling them crashes.
  UCX_MEM_EVENTS: 'no',
  // Otherwise it takes SIGSEGV, which Node needs to turn a WebAssembly trap into an error.
  UCX_ERROR_SIGNALS: '',
  // Otherwise it takes SIGHUP.
  UCX_DEBUG_SIGNO: '0',
};

/**
 * Initialises the first MPI library that finds all the processes of the launch.
 *
 * @throws An error that says why each library would not do.
 */
export function openMpi(launch: Launch): Mpi {
  for (const [name, value] of Object.entries(UCX_DEFAULTS)) process.env[name] ??= value;
  const failures: string[] = [];
  for (const family of familiesFor(launch)) {
    const loaded = loadLibrary(family, failures);
    if (!loaded) continue;
    const mpi = initialise(...loaded);
    if (mpi.worldSize === launch.worldSize) return mpi;
    failures.push(`${mpi.library} counts ${mpi.worldSize}, so the launcher is not its own`);
    // A second library would call this one's global symbols in place of its own.
    if (family.isGlobal) break;
  }
  throw new Error(`no MPI library suits (${failures.join('; ')})`);
}

function familiesFor({ variable }: Launch): Family[] {
  const chosen = process.env.SIDELOG_MPI_LIBRARY;
  if (chosen) return [{ names: [chosen], isGlobal: true }];
  if (variable === 'OMPI_COMM_WORLD_SIZE') return [OPEN_MPI];
  // MPICH's launcher sets this, and so does `srun --mpi=pmi2` for either library. MPICH goes first,
  // because an Open MPI that was built without PMI-2 ends the process under that srun.
  if (variable === 'PMI_SIZE') return [MPICH, OPEN_MPI];
  return [OPEN_MPI, MPICH];
}

/** Loads the first of a family's libraries that is installed, and adds to `failures` if none is. */
function loadLibrary(
  { names, isGlobal }: Family,
  failures: string[],
): [name: string, library: LibraryHandle] | undefined {
  const errors: string[] = [];
  for (const name of names) {
    try {
      return [name, koffi.load(name, { global: isGlobal })];
    } catch (error) {
      errors.push(`${name}: ${messageOf(error)}`);
    }
  }
  failures.push(...errors);
  return undefined;
}

function abiOf(library: LibraryHandle): Abi {
  const version = Buffer.alloc(8192);
  library.func('int MPI_Get_library_version(void *, void *)')(version, new Int32Array(1));
  if (!version.includes('Open MPI')) {
    const handles = { world: 0x44000000, float: 0x4c00040a, byte: 0x4c00010d, sum: 0x58000003 };
    return { handle: 'int', inPlace: -1, ...handles };
  }
  const [world, float, byte, sum] = ['comm_world', 'float', 'byte', 'op_sum'].map((name) =>
    library.symbol(`ompi_mpi_${name}`),
  );
  return { handle: 'void *', inPlace: 1, world, float, byte, sum };
}

function initialise(name: string, library: LibraryHandle): Mpi {
  const abi = abiOf(library);
  const bind = (call: string, parameters = ''): ((...values: unknown[]) => number) =>
    library.func(`int MPI_${call}(${parameters.replaceAll('handle', abi.handle)})`);
  const allReduce = bind('Allreduce', 'intptr_t, void *, int, handle, handle, handle');
  const allGather = bind('Allgather', 'void *, int, handle, void *, int, handle, handle');
  const allGatherV = bind(
    'Allgatherv',
    'void *, int, handle, void *, void *, void *, handle, handle',
  );
  const bcast = bind('Bcast', 'void *, int, handle, int, handle');
  const ask = (call: string): number => {
    const answer = new Int32Array(1);
    bind(call, 'handle, void *')(abi.world, answer);
    return answer[0];
  };

  // Funnelled: the process has other threads, but only this one calls MPI.
  bind('Init_thread', 'void *, void *, int, void *')(null, null, 1, new Int32Array(1));
  const rank = ask('Comm_rank');
  const worldSize = ask('Comm_size');

  const mpi: Mpi = {
    library: name,
    rank,
    worldSize,
    sum(values) {
      for (const part of inParts(values)) {
        allReduce(abi.inPlace, part, part.length, abi.float, abi.sum, abi.world);
      }
    },
    gather(bytes) {
      const lengths = new Int32Array(worldSize);
      allGather(Int32Array.of(bytes.length), 4, abi.byte, lengths, 4, abi.byte, abi.world);
      const starts = new Int32Array(worldSize + 1);
      for (let index = 0; index < worldSize; index++)
        starts[index + 1] = starts[index] + lengths[index];
      const all = new Uint8Array(starts[worldSize]);
      allGatherV(bytes, bytes.length, abi.byte, all, lengths, starts, abi.byte, abi.world);
      return Array.from(lengths, (_, index) => all.subarray(starts[index], starts[index + 1]));
    },
    broadcast(bytes) {
      const length = Float64Array.of(bytes.length);
      bcast(length, 8, abi.byte, 0, abi.world);
      const shared = rank === 0 ? bytes : new Uint8Array(length[0]);
      for (const part of inParts(shared)) bcast(part, part.length, abi.byte, 0, abi.world);
      return shared;
    },
    isAwaited: false,
  };
  // `MPI_Finalize` waits for every rank, and after a failure the others may never call it. So a
  // failed rank skips it, and the launcher then ends the job. Exit codes above 128 mean that all
  // ranks agreed to stop for a signal.
  process.once('exit', (code) => {
    if (!mpi.isAwaited && (code === 0 || code > 128)) bind('Finalize')();
  });
  return mpi;
}

function* inParts(values: Float32Array | Uint8Array): Generator<Float32Array | Uint8Array> {
  for (let start = 0; start < values.length; start += MAX_COUNT) {
    yield values.subarray(start, start + MAX_COUNT);
  }
}
