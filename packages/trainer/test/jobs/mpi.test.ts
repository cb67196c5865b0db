import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { cpuXlaEnv, hasConda, runProcess, scratchDir } from '@pkg/harness';
import { describe, expect, test } from 'vitest';
import which from 'which';
import { checkpointsIn, lossCurve, runJob } from './start-job.ts';

// Two ranks on this machine, talking over shared memory and loopback only.
const LAUNCHERS = {
  'mpirun.openmpi':
    '--allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 -np 2',
  'mpirun.mpich': '-hosts 127.0.0.1 -iface lo -launcher fork -genv UCX_TLS self,sm -np 2',
};

function isInstalled(launcher) {
  if (which.sync(launcher, { nothrow: true })) return true;
  if (process.env.CI === 'true')
    throw new Error(`Cannot run the MPI tests: no ${launcher} on the PATH`);
  console.warn(`Skipping MPI tests: no ${launcher} on the PATH`);
  return false;
}

const near = (values) => values.map((value) => expect.closeTo(value, 4));
const launch = (launcher, options, env?) =>
  runJob(options, [launcher, ...LAUNCHERS[launcher].split(' ')], env);

for (const launcher of Object.keys(LAUNCHERS)) {
  describe.runIf(isInstalled(launcher))(launcher, () => {
    test('two ranks at batch b end with one rank’s weights and metrics at batch 2b', async () => {
      const options = { isPlain: true, clipNorm: 0.5 };
      const one = await runJob({ ...options, batchSize: 8 });
      const two = await launch(launcher, { ...options, batchSize: 4 });
      expect(two, two.stderr).toMatchObject({ code: 0, worldSize: 2, weights: near(one.weights) });
      expect(two.ranks[1].weights).toEqual(two.weights);
      expect(two.valMetrics).toEqual({
        loss: expect.closeTo(one.valMetrics.loss, 5),
        id: expect.closeTo(12, 5),
      });
      expect(two.ranks.flatMap(({ validated }) => validated).sort((a, b) => a - b)).toEqual(
        one.validated,
      );
      expect(await lossCurve(two.workDir)).toEqual((await lossCurve(one.workDir)).map(near));
      expect(existsSync(`${two.workDir}-1`)).toBe(false);
      expect(two.stdout.match(/Training /g)).toHaveLength(1);
    });

    test('joining leaves the C library’s code and Node’s signal handlers alone', async () => {
      const script = join(import.meta.dirname, 'after-joining.js');
      const args = [...LAUNCHERS[launcher].split(' '), process.execPath, script];
      const { code, stdout, stderr } = await runProcess(launcher, args);
      expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
      expect(JSON.parse(stdout)).toEqual({
        patched: [],
        trap: 'memory access out of bounds',
        signal: 'SIGHUP',
      });
    });

    test('an error on one rank ends the job, and rank 0 still flushes its logs', async () => {
      const { code, ranks, workDir } = await launch(launcher, {
        mishap: { rank: 1, iter: 7, action: 'throw' },
      });
      expect(code).not.toBe(0);
      expect(ranks.map(({ error }) => error)).toEqual([
        'Rank 1 failed: a hook broke',
        'a hook broke',
      ]);
      expect((await lossCurve(workDir)).at(-1)[0]).toBe(7);
    });
  });
}

describe.runIf(isInstalled('mpirun.openmpi'))('ranks agree', () => {
  const onTwo = (options) => launch('mpirun.openmpi', options);

  test('with one process on weighted batches, and on an evaluation and a prediction', async () => {
    const options = { isPlain: true, evaluates: true, maxIters: 8 };
    const one = await runJob({ ...options, batchSize: 8 });
    const two = await onTwo({ ...options, batchSize: 4 });
    expect(Object.keys(one.metrics).join(' ')).toBe(
      'test/loss test/perplexity test/top1 test/precision test/recall test/f1 test/auc',
    );
    expect(two.ranks).toHaveLength(2);
    for (const { weights, metrics, ids } of two.ranks) {
      expect(weights).toEqual(near(one.weights));
      expect(Object.values(metrics)).toEqual(near(Object.values(one.metrics)));
      expect(ids).toEqual([...Array(25).keys()]);
    }
    expect(await lossCurve(two.workDir)).toEqual((await lossCurve(one.workDir)).map(near));
  });

  test.runIf(hasConda())(
    'on XLA, with one rank on the plain backend',
    { timeout: 600_000 },
    async () => {
      const options = { isPlain: true, clipNorm: 0.5 };
      const one = await runJob({ ...options, batchSize: 8 });
      const env = { ...cpuXlaEnv(), SIDELOG_XLA_CACHE: scratchDir() };
      const two = await launch('mpirun.openmpi', { ...options, batchSize: 4, backend: 'xla' }, env);
      expect(two).toMatchObject({ code: 0, worldSize: 2, weights: near(one.weights) });
      expect(two.ranks[1].weights).toEqual(two.weights);
    },
  );

  test('on a signal to one of them, and resume exactly with no shared disk', async () => {
    const options = { accumulate: 2, resume: true };
    const stopped = await onTwo({ ...options, mishap: { rank: 1, iter: 7, action: 'SIGTERM' } });
    expect(stopped.ranks).toMatchObject([0, 1].map(() => ({ iter: 7, stopReason: 'SIGTERM' })));
    const resumed = await onTwo({ ...options, workDir: stopped.workDir });
    const { weights } = await onTwo(options);
    expect(resumed.ranks).toMatchObject([0, 1].map(() => ({ startIter: 7, weights })));
  });

  test('on stopping early', async () => {
    const { code, ranks } = await onTwo({ patience: 1 });
    expect(code).toBe(0);
    expect(ranks).toMatchObject([0, 1].map(() => ({ iter: 8, weights: ranks[0].weights })));
  });

  test('on a NaN that only one of them had', async () => {
    const { code, stderr, workDir } = await onTwo({ mishap: { rank: 1, iter: 6, action: 'nan' } });
    expect(code).not.toBe(0);
    expect(stderr).toContain('The loss was NaN at iteration 7');
    expect(checkpointsIn(workDir)).toEqual(['iter-00000005']);
  });

  test('on the end of an epoch when shards are uneven, and count each sample once', async () => {
    const { code, ranks } = await onTwo({ isPlain: true, shards: [1, 3], maxEpochs: 2 });
    expect(code).toBe(0);
    expect(ranks).toMatchObject(
      [0, 1].map(() => ({ iter: 6, weights: ranks[0].weights, valMetrics: { id: 0.75 } })),
    );
  });

  test('on a work directory that only rank 0 knows to be used', async () => {
    const { workDir } = await runJob({ maxIters: 1 });
    const { code, stderr } = await onTwo({ workDir });
    expect(code).not.toBe(0);
    expect(stderr).toContain('holds the checkpoints of a run');
  });
});

// Debian's Open MPI has no PMI-2, so its mpirun starts the ranks, with the variables of that srun.
test.runIf(isInstalled('mpirun.openmpi'))(
  'Open MPI joins ranks that have the variables of srun --mpi=pmi2, with MPICH installed too',
  async () => {
    const asSrun = `export PMI_RANK=$OMPI_COMM_WORLD_RANK SLURM_PROCID=$OMPI_COMM_WORLD_RANK
      export PMI_SIZE=2 SLURM_STEP_NUM_TASKS=2 UCX_TLS=self,sm
      unset OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE
      exec "$@"`;
    const mpirun = ['mpirun.openmpi', ...LAUNCHERS['mpirun.openmpi'].split(' ')];
    const two = await runJob({ maxIters: 3 }, [...mpirun, 'sh', '-c', asSrun, 'sh']);
    expect(two, two.stderr).toMatchObject({ code: 0, worldSize: 2 });
    expect(two.ranks[1].weights).toEqual(two.weights);
  },
);

test.each([
  [
    { SLURM_PROCID: '0', SLURM_STEP_NUM_TASKS: '4', SIDELOG_MPI_LIBRARY: 'libnone.so' },
    /one of 4 processes, but they cannot train together: no MPI library suits \(.*libnone/,
  ],
  [
    {
      RANK: '0',
      WORLD_SIZE: '2',
      OMPI_MCA_ess_singleton_isolated: '1',
      OMPI_MCA_btl: 'self',
      OMPI_MCA_oob_tcp_if_include: 'lo',
    },
    /one of 2 processes, but they cannot train together/,
  ],
  [{ SM_HOSTS: '["algo-1","algo-2"]', SIDELOG_MPI_LIBRARY: 'libnone.so' }, /SM_HOSTS says/],
  [{ RANK: '2', WORLD_SIZE: '2' }, /are not a rank and a number of ranks/],
])('refuses to train separate models under %o', async (env, message) => {
  const { code, stderr, ranks } = await runJob({}, [], env);
  expect({ code, ranks }).toEqual({ code: 1, ranks: [] });
  expect(stderr).toMatch(message);
});
