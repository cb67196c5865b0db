// One project outside the checkout goes through what a user would, in order. The package's own
// installer downloads from a stand-in on loopback, which serves what the conda route has built.
import { once } from 'node:events';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { hasConda, ROOT_DIR, runNode, runProcess, runScript, scratchDir } from '@pkg/harness';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';

describe.runIf(hasConda())('tfjs-trainer in a project of its own', { timeout: 600_000 }, () => {
  const project = join(scratchDir(), 'a project');
  const modules = join(project, 'node_modules');
  const setupDir = join(modules, '.sidelog');
  const served = scratchDir();
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    const file = join(
      served,
      request.url.includes('libtensorflow') ? 'library.tar.gz' : 'addon.tar.gz',
    );
    if (existsSync(file)) response.end(readFileSync(file));
    else response.destroy();
  });
  // What npm tells the scripts of this checkout must not reach the project's own npm.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(?!config_(registry|cache)$)/.test(name)),
  );

  async function succeed(command, args) {
    const result = await runProcess(command, args, { cwd: project, env });
    expect(result, result.stderr).toMatchObject({ code: 0 });
    return result.stdout;
  }
  const npmInstall = (...args) =>
    succeed('npm', ['install', '--prefer-offline', '--no-audit', ...args]);
  const cli = (args, more = {}) =>
    runNode([join(modules, '.bin/tfjs-trainer'), ...args], {
      cwd: project,
      env: { ...env, ...more },
    });
  const backendLine = async (args = '', before = '') => {
    const source = `${before}
      const { useBackend } = await import('./node_modules/@pkg/trainer/dist/backend/use-backend.js');
      await useBackend(${args}).catch((error) => console.error(error.code, error.message));`;
    return (await runScript(source, { cwd: project, env })).stderr;
  };
  const NATIVE = /^Backend: tensorflow on the .PU \(@tensorflow\/tfjs-node-gpu, [^)]*\)\n$/;

  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const url = `http://127.0.0.1:${server.address().port}/`;
    Object.assign(env, {
      TFJS_NODE_CDN_STORAGE: url,
      TFJS_NODE_BASE_URI: `${url}libtensorflow-`,
      npm_config_tfjs_binding_binary_host_mirror: url,
    });
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{}');
    const packages = ['shared', 'trainer'].map((name) => join(ROOT_DIR, 'packages', name));
    await succeed('npm', ['pack', '--ignore-scripts', ...packages]);
    await npmInstall(...readdirSync(project).filter((name) => name.endsWith('.tgz')));
  });
  afterAll(() => server.close());

  test('installing downloads no library, and the default is WASM with a word on what to do', async () => {
    expect(requests).toEqual([]);
    expect(await backendLine()).toMatch(
      /^Backend: wasm .*no native package is installed; run `npx tfjs-trainer setup`\n$/,
    );
    expect(await backendLine("'tensorflow'")).toMatch(
      /^ERR_BACKEND_UNAVAILABLE .*tfjs-trainer setup/,
    );
    expect(await backendLine("'webgpu'")).toMatch(/^ERR_BACKEND_UNAVAILABLE .*npm install webgpu/);
    expect((await cli(['doctor'])).stdout).toMatch(/picks wasm\n\nRun `npx tfjs-trainer setup`/);
  });

  test('setup builds on conda-forge, with one copy of TensorFlow.js, and npm install leaves it', async () => {
    const { code, stderr } = await cli(['setup']);
    expect({ code, stderr, requests }).toEqual({ code: 0, stderr: '', requests: [] });
    expect(readdirSync(join(setupDir, 'node_modules/@tensorflow'))).toEqual([
      'tfjs',
      'tfjs-node-gpu',
    ]);
    await npmInstall('--save-dev', 'isexe');
    await succeed('npm', ['prune', '--no-audit']);
    expect(await backendLine()).toMatch(NATIVE);
    expect((await cli(['setup'])).stdout).toMatch(/^The native backend works[^\n]*\n$/);
  });

  test('doctor notices an NVIDIA GPU that TensorFlow does not use', async () => {
    const bin = scratchDir();
    writeFileSync(join(bin, 'nvidia-smi'), '#!/bin/sh\necho "GPU 0: stand-in"', { mode: 0o755 });
    const { stdout } = await cli(['doctor'], {
      PATH: bin + delimiter + env.PATH,
      CUDA_VISIBLE_DEVICES: '',
    });
    expect(stdout).toContain('TensorFlow does not use the NVIDIA GPU');
  });

  test('a download that fails is an error, and what worked is put back', async () => {
    const { code, stderr } = await cli(['setup', '--force', '--no-conda']);
    expect(code).toBe(1);
    expect(stderr).toMatch(/own installer failed:.*socket hang up/s);
    expect(await backendLine()).toMatch(NATIVE);
  });

  test("setup runs the package's own installer", async () => {
    const built = join(served, 'built');
    renameSync(setupDir, built);
    symlinkSync(join(built, 'libtensorflow/lib'), join(served, 'lib'));
    await succeed('tar', ['czf', join(served, 'library.tar.gz'), '-C', served, 'lib']);
    const addons = join(built, 'node_modules/@tensorflow/tfjs-node-gpu/lib');
    await succeed('tar', [
      'czf',
      join(served, 'addon.tar.gz'),
      '-C',
      addons,
      ...readdirSync(addons),
    ]);

    requests.length = 0;
    const { code, stderr } = await cli(['setup', '--no-conda']);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(requests).toEqual([
      expect.stringContaining('libtensorflow'),
      expect.stringContaining('napi'),
    ]);
    expect(await backendLine()).toMatch(NATIVE);
  });

  test("a user's own package is passed over while it is unbuilt, and used as it is once it works", async () => {
    await npmInstall('--ignore-scripts', '@tensorflow/tfjs-node@4.22.0');
    expect(await backendLine()).toMatch(NATIVE);

    for (const part of ['deps', 'lib']) {
      cpSync(
        join(setupDir, 'node_modules/@tensorflow/tfjs-node-gpu', part),
        join(modules, '@tensorflow/tfjs-node', part),
        { recursive: true },
      );
    }
    expect(await backendLine()).toContain('(@tensorflow/tfjs-node, ');
    expect((await cli(['setup'])).stdout).toMatch(/^The native backend works.*tfjs-node, /);
  });
});
