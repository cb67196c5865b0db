// How `useBackend` finds and opens a plugin. Behind the stand-in for CUDA is XLA's CPU compiler.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { cpuXlaEnv, hasConda, runScript, scratchDir } from '@pkg/harness';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  nvidiaSmi,
  pathWith,
  plainEnv,
  sitePackages,
  standInEnv,
  writeFiles,
} from './stand-ins.ts';

describe.runIf(hasConda())('useBackend and XLA plugins', () => {
  let site: string;
  let plugin: string;
  beforeAll(() => {
    site = sitePackages(13);
    plugin = join(site, 'jax_plugins/xla_cuda13/xla_cuda_plugin.so');
    cpuXlaEnv();
  });

  /** Runs a script on a machine with so many cards. Its `use` prints a backend's line or its error. */
  async function run(body, { cards = 1, ...env } = {}) {
    const { code, stdout, stderr } = await runScript(
      `import * as tf from '@tensorflow/tfjs';
       import { useBackend } from '@pkg/trainer';
       const use = (name, options) =>
         useBackend(name, { ...options, log: console.log }).catch((error) => console.log(error.code, error.message));
       ${body}`,
      {
        env: {
          ...plainEnv(),
          ...standInEnv(),
          PATH: pathWith({ 'nvidia-smi': nvidiaSmi(cards) }),
          SIDELOG_XLA_PLUGIN: plugin,
          XDG_CACHE_HOME: scratchDir(),
          ...env,
        },
      },
    );
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    return stdout.trimEnd().split('\n');
  }
  const PRINT_FLAGS = 'console.log(process.env.XLA_FLAGS);';

  test("picks XLA on a card, and opens only the local rank's, without preallocating", async () => {
    expect(await run('await use();', { cards: 4, OMPI_COMM_WORLD_LOCAL_RANK: '2' })).toEqual([
      'Opened card 2 preallocate=0',
      'Backend: xla on the GPU (Stand-in, card 2)',
    ]);
  });

  test('tells a rank that it shares its card', async () => {
    expect((await run('await use();', { LOCAL_RANK: '1' })).at(-1)).toMatch(
      /^Backend: xla on the GPU \(Stand-in\)\. Local rank 1 shares its card/,
    );
  });

  describe('after the program has imported a native package that opens the cards', () => {
    const loader = new URL('../../dist/backend/native/load-package.js', import.meta.url);
    const IMPORT = `(await import('${loader}')).loadNativePackage(); tf.backend().isUsingGpuDevice = true;`;

    test('the automatic choice keeps that package', async () => {
      expect(await run(`${IMPORT} await use();`)).toEqual([
        expect.stringMatching(/^Backend: tensorflow on the GPU .*XLA is faster, but .* imported/),
      ]);
    });

    test('a rank is warned, and is not said to have its own card', async () => {
      const env = { cards: 2, LOCAL_RANK: '1' };
      expect(
        await run(`${IMPORT} await use(); console.log(process.env.CUDA_VISIBLE_DEVICES);`, env),
      ).toEqual([
        expect.stringMatching(
          /^Backend: tensorflow on the GPU \([^)]*2\.15\.0\)\. .* imported before/,
        ),
        'undefined',
      ]);
    });
  });

  test('with no card, opens XLA only when it is named, and then says that there is none', async () => {
    const [automatic] = await run('await use();', {
      cards: 0,
    });
    expect(automatic).toMatch(/^Backend: tensorflow on the CPU \([^)]*\)$/);
    expect(await run("await use('xla');", { cards: 0 })).toEqual([
      expect.stringMatching(/^ERR_NO_GPU useBackend: cannot use xla: /),
    ]);
  });

  test('takes a CPU plugin only by name, and never as a GPU', async () => {
    expect(await run('await use();', cpuXlaEnv())).toEqual([
      expect.stringMatching(
        /^Backend: tensorflow .*NVIDIA GPU is unused: the plugin .* runs on the CPU; run/,
      ),
    ]);
    const body = `await use('xla'); await use('xla', { requireGpu: true }); ${PRINT_FLAGS}`;
    expect(await run(body, cpuXlaEnv())).toEqual([
      `Backend: xla on the CPU (${cpuXlaEnv().SIDELOG_XLA_PLUGIN})`,
      expect.stringMatching(/^ERR_NO_GPU /),
      '--xla_cpu_enable_fast_min_max=false',
    ]);
  });

  test('goes on without a plugin that does not load, says why, and takes its flags back', async () => {
    const broken = writeFiles(sitePackages(13), { 'jax_plugins/xla_cuda13/cuda.so': 'no library' });
    const SIDELOG_XLA_PLUGIN = join(broken, 'jax_plugins/xla_cuda13/cuda.so');
    expect(await run(`await use(); ${PRINT_FLAGS}`, { SIDELOG_XLA_PLUGIN })).toEqual([
      expect.stringMatching(/^Backend: tensorflow .*NVIDIA GPU is unused: .*cuda\.so.*setup`$/),
      'undefined',
    ]);
  });

  test('says that a named plugin does not exist', async () => {
    expect(await run("await use('xla');", { SIDELOG_XLA_PLUGIN: 'gone.so' })).toEqual([
      expect.stringMatching(/^ERR_BACKEND_UNAVAILABLE .*names gone\.so, which does not exist/),
    ]);
  });

  // XLA ends the process if it cannot parse its flags, and this toolkit's path has a space.
  const COMPUTE = 'await tf.matMul(tf.ones([300, 300]), tf.ones([300, 300])).data();';

  test.each(['variable', 'file'])("puts its flags after the user's in a %s", async (place) => {
    const own = '--xla_cpu_enable_fast_math=false';
    const XLA_FLAGS = place === 'file' ? join(writeFiles(scratchDir(), { own }), 'own') : own;
    const body = `await use('xla', { deterministic: true }); await use('xla'); ${COMPUTE} ${PRINT_FLAGS}`;
    expect((await run(body, { XLA_FLAGS })).slice(2)).toEqual([
      'Backend: xla on the GPU (Stand-in)',
      `${own} --xla_gpu_cuda_data_dir="${site}/nvidia/cu13" --xla_gpu_deterministic_ops=true`,
    ]);
  });

  test("leaves the user's own toolkit in force", async () => {
    const XLA_FLAGS = `--xla_gpu_cuda_data_dir='${sitePackages(12)}/nvidia/cuda_nvcc'`;
    expect((await run(`await use('xla'); ${PRINT_FLAGS}`, { XLA_FLAGS })).slice(1)).toEqual([
      'Backend: xla on the GPU (Stand-in)',
      XLA_FLAGS,
    ]);
  });

  test.each([
    ['bin/ptxas', 'nvvm/libdevice/libdevice.10.bc'],
    ['nvvm/libdevice/libdevice.10.bc', 'bin/ptxas'],
  ])('names a missing %s before it opens the card', async (missing, present) => {
    const toolkit = writeFiles(scratchDir(), { [present]: '' });
    const env = { XLA_FLAGS: `--xla_gpu_cuda_data_dir=${toolkit}`, PATH: scratchDir() };
    const [line, ...more] = await run("await use('xla');", env);
    expect(line).toMatch(/^ERR_BACKEND_UNAVAILABLE .*tfjs-trainer setup xla`$/);
    expect(line).toContain(`without CUDA's ${missing}, not found in ${toolkit}`);
    expect(more).toEqual([]);
  });

  test('refuses deterministic once XLA has started without it, and stays usable', async () => {
    const body = `await use('xla'); await use(undefined, { deterministic: true }); await use('xla');`;
    expect((await run(body)).slice(2)).toEqual([
      expect.stringMatching(
        /^ERR_INVALID_OPTION .*already started without the option deterministic/,
      ),
      'Backend: xla on the GPU (Stand-in)',
    ]);
  });

  test("keeps compiled programs in cacheDir, SIDELOG_XLA_CACHE or the user's cache", async () => {
    const trial = new URL('../../dist/cli/trial.js', import.meta.url);
    const written = async (options, env) => {
      const root = scratchDir();
      const body = `process.chdir(${JSON.stringify(root)});
        await use('xla', ${JSON.stringify(options)});
        await (await import('${trial}')).compareWithCpu();`;
      await run(body, { XDG_CACHE_HOME: join(root, 'user'), ...env });
      return ['option', 'variable', 'user/sidelog/xla'].filter(
        (name) => existsSync(join(root, name)) && readdirSync(join(root, name)).length > 0,
      );
    };
    const variable = { SIDELOG_XLA_CACHE: 'variable' };
    expect(await written({})).toEqual(['user/sidelog/xla']);
    expect(await written({}, variable)).toEqual(['variable']);
    expect(await written({ cacheDir: 'option' }, variable)).toEqual(['option']);
    expect(await written({ cacheDir: false }, variable)).toEqual([]);
  });
});
