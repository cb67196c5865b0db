import { hasConda, runProcess, runScript } from '@pkg/harness';
import { describe, expect, test } from 'vitest';
import which from 'which';
import { nvidiaSmi, pathWith, plainEnv } from './stand-ins.ts';

const dist = (path) => new URL(`../../dist/backend/${path}`, import.meta.url);
const machine = (smi, env = {}) => ({
  ...plainEnv(),
  PATH: pathWith({ 'nvidia-smi': smi }),
  ...env,
});

const TAKE_CARD = `
  import { takeCard } from '${dist('cuda/card.js')}';
  takeCard();
  console.log(JSON.stringify({ ...takeCard(), visible: process.env.CUDA_VISIBLE_DEVICES }));`;

async function take(smi, env) {
  const { stdout, stderr } = await runScript(TAKE_CARD, { env: machine(smi, env) });
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

describe('the card that a process takes among four', () => {
  const srun = { SLURM_LOCALID: '1', SLURM_PROCID: '5', SLURM_STEP_NUM_TASKS: '8' };
  test.each([
    ['alone', {}, '0'],
    ['under Open MPI', { OMPI_COMM_WORLD_LOCAL_RANK: '2', OMPI_COMM_WORLD_RANK: '7' }, '2'],
    ['under MPICH', { MPI_LOCALRANKID: '3', PMI_RANK: '5', PMI_SIZE: '8' }, '3'],
    ['under torchrun', { LOCAL_RANK: '1', RANK: '6', WORLD_SIZE: '8' }, '1'],
    ['under srun', srun, '1'],
    ["under srun with Slurm's PMI", { ...srun, PMI_RANK: '6', PMI_SIZE: '8' }, '1'],
    ['under mpirun within srun', { ...srun, OMPI_COMM_WORLD_LOCAL_RANK: '3' }, '3'],
    ['by its rank within sbatch', { SLURM_LOCALID: '0', RANK: '2', WORLD_SIZE: '4' }, '2'],
    ['on a SageMaker host', { SM_HOSTS: '["a","b"]', SM_CURRENT_HOST: 'b' }, '0'],
    ["within the user's list", { LOCAL_RANK: '1', CUDA_VISIBLE_DEVICES: '3, 2' }, '2'],
    ['within a list of UUIDs', { ...srun, CUDA_VISIBLE_DEVICES: 'GPU-a,GPU-b' }, 'GPU-b'],
  ])('%s', async (_, env, visible) => {
    expect(await take(nvidiaSmi(4), env)).toEqual({ visible, label: `card ${visible}` });
  });

  test.each(['2', '', '-1'])('is left to CUDA_VISIBLE_DEVICES=%j', async (visible) => {
    expect(await take(nvidiaSmi(4), { ...srun, CUDA_VISIBLE_DEVICES: visible })).toEqual({
      visible,
    });
  });

  test('is shared, with a warning, by a fifth rank', async () => {
    expect(await take(nvidiaSmi(4), { LOCAL_RANK: '4' })).toMatchObject({
      visible: '0',
      warning: 'Local rank 4 shares its card with another rank: this machine has 4 visible cards',
    });
  });

  test('is a guess, with a warning, if the launcher gives no local rank', async () => {
    expect(await take(nvidiaSmi(4), { RANK: '5', WORLD_SIZE: '8' })).toMatchObject({
      visible: '1',
      warning: expect.stringMatching(/no local rank, so RANK=5 .* set LOCAL_RANK/),
    });
  });

  test('is refused for a local rank that is no number', async () => {
    const { stderr } = await runScript(TAKE_CARD, {
      env: machine(nvidiaSmi(4), { LOCAL_RANK: 'x' }),
    });
    expect(stderr).toContain("LOCAL_RANK='x' is not a rank");
  });
});

test('the instances of a card that MIG has split count as cards', async () => {
  const smi = `echo 'GPU 0: A100 (UUID: GPU-0)
    MIG 3g.20gb Device 0: (UUID: MIG-a-1)
    MIG 3g.20gb Device 1: (UUID: MIG-b-2)'`;
  expect(await take(smi, { LOCAL_RANK: '1' })).toMatchObject({ visible: 'MIG-b-2' });
});

test('a broken card does not hide the others', async () => {
  const smi = `${nvidiaSmi(2)}; echo 'Unable to determine the device handle for gpu 0000:41:00.0'; exit 255`;
  expect(await take(smi, { LOCAL_RANK: '1' })).toMatchObject({ visible: '1' });
});

test('with no card listed, nothing is set, and a later rank has a warning in case it finds one', async () => {
  expect(await take(nvidiaSmi(0), { LOCAL_RANK: '0' })).toEqual({});
  expect(await take(nvidiaSmi(0), { LOCAL_RANK: '1' })).toEqual({
    warning: expect.stringMatching(/nvidia-smi .* \(LOCAL_RANK=1\) may share its card/),
  });
});

for (const [launcher, flags] of Object.entries({
  'mpirun.openmpi': '--allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -np 2',
  'mpirun.mpich': '-hosts 127.0.0.1 -iface lo -launcher fork -np 2',
})) {
  // Under CI a missing launcher must fail.
  const canRun = process.env.CI === 'true' || which.sync(launcher, { nothrow: true });
  test.runIf(canRun)(`two ranks of ${launcher} take a card each`, async () => {
    const args = [...flags.split(' '), process.execPath, '--input-type=module', '-e', TAKE_CARD];
    const { stdout } = await runProcess(launcher, args, { env: machine(nvidiaSmi(2)) });
    const cards = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).visible);
    expect(cards.sort()).toEqual(['0', '1']);
  });
}

describe.runIf(hasConda())('native TensorFlow on a machine with cards', () => {
  // The library here is a CPU build, so the tests tell the backend that it is on a GPU.
  const run = (body, env) =>
    runScript(
      `import * as tf from '@tensorflow/tfjs';
       import { useBackend } from '@pkg/trainer';
       const pretendGpu = () => { tf.backend().isUsingGpuDevice = true; };
       const codeOf = (options) => useBackend('tensorflow', options).then(() => 'ok', (error) => error.code);
       ${body}`,
      { env: machine(nvidiaSmi(2), env) },
    );

  test('gets one card, memory growth and the variables of its options', async () => {
    const { stdout, stderr } = await run(
      `const options = { tf32: false, deterministic: true };
       await useBackend('tensorflow', { ...options, log() {} });
       pretendGpu();
       await useBackend('tensorflow', options);
       console.log(JSON.stringify(process.env));`,
      { MPI_LOCALRANKID: '1' },
    );
    expect(stderr).toMatch(/^Backend: tensorflow on the GPU \(.*, card 1\)\n$/);
    expect(JSON.parse(stdout)).toMatchObject({
      CUDA_VISIBLE_DEVICES: '1',
      TF_FORCE_GPU_ALLOW_GROWTH: 'true',
      NVIDIA_TF32_OVERRIDE: '0',
      TF_DETERMINISTIC_OPS: '1',
    });
  });

  test('refuses on the GPU the options that come after it has loaded', async () => {
    const { stdout } = await run(`
      await useBackend('tensorflow');
      tf.backend().isUsingGpuDevice = false;
      console.log(await codeOf({ tf32: false, deterministic: true }));
      pretendGpu();
      console.log(await codeOf({ tf32: false }), await codeOf({ deterministic: true }));`);
    expect(stdout).toBe('ok\nERR_INVALID_OPTION ERR_INVALID_OPTION\n');
  });

  test('warns if the program has imported it with several cards in sight', async () => {
    const { stderr } = await run(`
      (await import('${dist('native/load-package.js')}')).loadNativePackage();
      pretendGpu();
      await useBackend('tensorflow');`);
    expect(stderr).toContain('was imported before useBackend could give it one card');
  });
});
