// One project goes through `setup` on machines with stand-ins for a card, in order. pip is real, and
// installs wheels that are built here.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { hasConda, ROOT_DIR, scratchDir, serversBin } from '@pkg/harness';
import { beforeAll, describe, expect, test } from 'vitest';
import { findConda } from '../../dist/cli/conda.js';
import { ownProject } from './own-project.ts';
import {
  nvidiaSmi,
  pathWith,
  pluginFiles,
  sitePackages,
  standInEnv,
  toolkitFiles,
  writeFiles,
} from './stand-ins.ts';

/** Builds JAX's two wheels and one of NVIDIA's for each version of CUDA, and returns their folder. */
function buildWheels(python, versions = [12, 13]) {
  const wheels = scratchDir();
  const build = (name, files, metadata = []) => {
    const id = `${name.replaceAll('-', '_')}-0.11.2`;
    const cwd = writeFiles(scratchDir(), {
      ...files,
      [`${id}.dist-info/METADATA`]: [
        'Metadata-Version: 2.1',
        `Name: ${name}`,
        'Version: 0.11.2',
        ...metadata,
      ].join('\n'),
      [`${id}.dist-info/WHEEL`]: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any',
      [`${id}.dist-info/RECORD`]: '',
    });
    execFileSync(python, ['-m', 'zipfile', '-c', join(wheels, `${id}-py3-none-any.whl`), '.'], {
      cwd,
    });
  };
  for (const cuda of versions) {
    build(`jax-cuda${cuda}-pjrt`, pluginFiles(cuda));
    build(`nvidia-cuda-nvcc-cu${cuda}`, toolkitFiles(cuda));
    build(`jax-cuda${cuda}-plugin`, {}, [
      'Provides-Extra: with-cuda',
      `Requires-Dist: jax-cuda${cuda}-pjrt`,
      `Requires-Dist: nvidia-cuda-nvcc-cu${cuda}; extra == "with-cuda"`,
    ]);
  }
  return wheels;
}

describe.runIf(hasConda())('tfjs-trainer setup for a GPU', { timeout: 600_000 }, () => {
  const { project, modules, env, install, npmInstall, node, cli, backendLine } = ownProject();
  const xlaDir = join(modules, '.sidelog-xla');
  const installed = (cuda) => existsSync(join(xlaDir, `wheels/jax_plugins/xla_cuda${cuda}`));
  const forgetXla = () => rmSync(xlaDir, { recursive: true, force: true });
  const withCard = (smi = nvidiaSmi(1), programs = {}) => ({
    PATH: pathWith({ 'nvidia-smi': smi, ...programs }, env.PATH),
  });
  const NO_WHEELS = { PIP_FIND_LINKS: scratchDir() };
  const ON_GPU = 'Backend: xla on the GPU (Stand-in)\n';
  const XLA_WORKS = 'The XLA backend works: xla on the GPU (Stand-in)\n';

  // The conda tool solves what it is asked for, with the CPU build in place of the CUDA one. Of
  // CUDA it installs only the compiler's tools, since the libraries are over a gigabyte.
  const condaLog = join(scratchDir(), 'conda.log');
  const condaWithoutCuda = () => ({
    micromamba: `echo "$@" >'${condaLog}'
      PATH='${process.env.PATH}'
      for arg; do shift; case $arg in *=cuda12*) arg='libtensorflow=2.15.0=cpu*';; esac; set -- "$@" "$arg"; done
      ${findConda()} "$@" --dry-run || exit 1
      for arg; do shift; case $arg in cudnn*|libcu*) continue;; esac; set -- "$@" "$arg"; done
      exec ${findConda()} "$@"`,
  });

  /** Runs the script that comes before `npm start`, as a checkout would. */
  const beforeStart = (more) => node(['scripts/native.js'], more);

  beforeAll(async () => {
    await install();
    Object.assign(env, standInEnv(), {
      PATH: pathWith({ 'nvidia-smi': nvidiaSmi(0) }, serversBin() + delimiter + env.PATH),
      PIP_NO_INDEX: '1',
      PIP_FIND_LINKS: buildWheels(join(serversBin(), 'python3')),
      PIP_CONFIG_FILE: '/dev/null',
      PYTHONNOUSERSITE: '1',
      XDG_CACHE_HOME: scratchDir(),
    });
    cpSync(join(ROOT_DIR, 'scripts/native.js'), join(project, 'scripts/native.js'));
    writeFileSync(join(project, 'scripts/package.json'), '{ "type": "module" }');
    symlinkSync(join(modules, '@pkg'), join(project, 'packages'));
  });

  test('npm start sets nothing up for a named plugin', async () => {
    const result = await beforeStart({ ...withCard(), SIDELOG_XLA_PLUGIN: 'plugin.so' });
    expect(result).toMatchObject({ code: 0, stdout: '', stderr: '' });
  });

  test('with no card, XLA takes --gpu, and is installed without being called working', async () => {
    expect(await cli(['setup', 'xla'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('add --gpu'),
    });
    expect(await cli(['setup', '--cuda', '13'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--cuda'),
    });

    const { code, stdout, stderr } = await cli(['setup', 'xla', '--gpu']);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(stdout).toMatch(/has not been tried.*\nRun `npx tfjs-trainer doctor` on a machine/);
    expect([installed(12), installed(13)]).toEqual([true, false]);
    expect(await backendLine('', withCard())).toBe(ON_GPU);

    await cli(['setup', 'xla', '--gpu', '--cuda', '13']);
    expect([installed(12), installed(13)]).toEqual([false, true]);
  });

  test.each([
    ['580.65.06', '9.0', 13],
    ['550.54.14', '9.0', 12],
    ['580.65.06', '7.0', 12],
  ])('driver %s with compute capability %s gets CUDA %d', async (driver, capability, cuda) => {
    const card = withCard(nvidiaSmi(1, driver, capability));
    expect((await cli(['setup', 'xla', '--force'], card)).stdout).toContain(XLA_WORKS);
    expect([12, 13].filter(installed)).toEqual([cuda]);
  });

  test("a Python that has no wheel for CUDA 13 gets CUDA 12's, unless 13 was asked for", async () => {
    const PIP_FIND_LINKS = buildWheels(join(serversBin(), 'python3'), [12]);
    const machine = { ...withCard(), PIP_FIND_LINKS };
    expect((await cli(['setup', 'xla', '--force', '--cuda', '13'], machine)).code).toBe(1);
    const { stdout } = await cli(['setup', 'xla', '--force'], machine);
    expect(stdout).toMatch(/Passing over CUDA 13: .*xla_cuda12.*The XLA backend works/s);
  });

  test('a driver that is too old and a download that fails are errors, and what worked stays', async () => {
    const old = await cli(['setup', 'xla', '--force'], withCard(nvidiaSmi(1, '470.82.01')));
    expect(old).toMatchObject({ code: 1, stderr: expect.stringContaining('too old') });
    const offline = await cli(['setup', 'xla', '--force'], { ...withCard(), ...NO_WHEELS });
    expect(offline).toMatchObject({ code: 1, stderr: expect.stringMatching(/with pip.* failed:/) });
    expect(await backendLine('', withCard())).toBe(ON_GPU);
  });

  test("a plugin in the user's Python is used, and later runs do not start Python", async () => {
    forgetXla();
    const python = { PYTHONPATH: sitePackages(12, 13), ...NO_WHEELS };
    const { stdout } = await cli(['setup', 'xla'], {
      ...withCard(nvidiaSmi(1, '550.54.14')),
      ...python,
    });
    expect(stdout).toMatch(/^Installing koffi…\nTrying .*xla_cuda12.*…\nThe XLA backend works/);

    const started = join(scratchDir(), 'started');
    const spy = withCard(nvidiaSmi(1), {
      python3: `touch '${started}'`,
      python: `touch '${started}'`,
    });
    expect(await backendLine('', spy)).toBe(ON_GPU);
    expect(existsSync(started)).toBe(false);

    rmSync(python.PYTHONPATH, { recursive: true });
    expect(await backendLine("'xla'", spy)).toMatch(
      /no XLA plugin is installed; run .* setup xla`/,
    );
    expect(existsSync(started)).toBe(true);
  });

  test("a plugin in the user's Python that does not work is passed over", async () => {
    const PYTHONPATH = writeFiles(sitePackages(13), {
      [Object.keys(pluginFiles(13))[0]]: 'no library',
    });
    const { stdout } = await cli(['setup', 'xla'], { ...withCard(), PYTHONPATH });
    expect(stdout).toMatch(/Passing over .*site packages.*with pip.*The XLA backend works/s);
    expect(await backendLine('', { ...withCard(), PYTHONPATH })).toBe(ON_GPU);
  });

  test('if nothing trains on the card, setup and doctor fail, and the CPU is left working', async () => {
    forgetXla();
    const machine = { ...withCard(nvidiaSmi(1), condaWithoutCuda()), ...NO_WHEELS };
    const { code, stdout, stderr } = await cli(['setup'], machine);
    expect(code).toBe(1);
    expect(stdout).not.toMatch(/backend works/);
    expect(stderr).toMatch(
      /not set up XLA.*leaves the NVIDIA GPU unused.*no backend could be set up for the NVIDIA GPU/s,
    );
    expect(await backendLine('', machine)).toMatch(
      /^Backend: tensorflow on the CPU .*NVIDIA GPU is unused: no XLA plugin/,
    );
    expect(await cli(['doctor'], machine)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('does not use the NVIDIA GPU'),
    });
  });

  test('setup and doctor pass on what a failing nvidia-smi says', async () => {
    const complaint = 'Failed to initialize NVML: Driver/library version mismatch';
    for (const command of ['setup', 'doctor']) {
      const { stdout } = await cli([command], withCard(`echo '${complaint}'; exit 18`));
      expect(stdout.trimEnd().split('\n').at(-1)).toContain(`nvidia-smi says: ${complaint}`);
    }
  });

  test('npm test sets up the native backend and leaves a card alone', async () => {
    const { stdout } = await node(['scripts/native.js', '--only-with-conda'], withCard());
    expect(stdout).toMatch(/^The native backend works/);
    expect(existsSync(xlaDir)).toBe(false);
    rmSync(join(modules, '.sidelog/works'));
  });

  test('npm start ends on a card that came after a set-up for the CPU, and then skips setup', async () => {
    expect((await beforeStart()).stdout).toMatch(/^The native backend works/);
    expect((await beforeStart()).stdout).toBe('');

    expect((await beforeStart(withCard())).stdout).toContain(XLA_WORKS);
    expect((await beforeStart(withCard())).stdout).toBe('');
    expect(await backendLine('', withCard())).toBe(ON_GPU);
    expect(await cli(['doctor'], withCard())).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/picks xla\n\nThere is nothing to mend/),
    });
  });

  test('doctor passes a card that admits one process at a time', async () => {
    const STAND_IN_LOCK = join(scratchDir(), 'card');
    expect(await cli(['doctor'], { ...withCard(), STAND_IN_LOCK })).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/xla +works.*picks xla/s),
    });
  });

  test("the native backend gets CUDA's libraries and is pointed at its tools, and XLA stays", async () => {
    const noCard = withCard(nvidiaSmi(0), condaWithoutCuda());
    const { code, stdout } = await cli(['setup', 'tensorflow', '--gpu'], noCard);
    expect({ code, stdout }).toEqual({
      code: 0,
      stdout: expect.stringContaining('tried only on the CPU'),
    });
    expect(readFileSync(condaLog, 'utf8')).toMatch(
      /2\.15\.0=cuda12\* cuda-version=12\.2 cudnn=8 .*libcublas/,
    );

    const toolkit = join(modules, '.sidelog/libtensorflow');
    expect(await backendLine("'tensorflow', { log() {} }", {}, 'process.env.XLA_FLAGS')).toBe(
      `--xla_gpu_cuda_data_dir="${toolkit}"\n`,
    );
    expect(execFileSync(join(toolkit, 'bin/ptxas'), ['--version']).toString()).toContain('12.2');
    expect(await backendLine('', withCard())).toBe(ON_GPU);
  });

  test('a plugin in Python works where setup has never run and cannot write', async () => {
    await npmInstall('koffi');
    forgetXla();
    // Permissions would not stop root, but a file in the folder's place does.
    writeFileSync(xlaDir, '');
    const machine = { ...withCard(), PYTHONPATH: sitePackages(13), ...NO_WHEELS };
    expect(await backendLine("'xla'", machine)).toBe(ON_GPU);
    expect(await cli(['setup', 'xla'], machine)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Each run will ask Python.*The XLA backend works/s),
    });
  });
});
