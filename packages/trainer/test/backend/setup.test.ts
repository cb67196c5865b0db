// One project outside the checkout goes through what a user would, in order. The package's own
// installer downloads from a stand-in on loopback, which serves what the conda route has built.
import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { hasConda, scratchDir } from '@pkg/harness';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ownProject } from './own-project.ts';
import { nvidiaSmi, pathWith, withLibstdcxx } from './stand-ins.ts';

describe.runIf(hasConda())('tfjs-trainer in a project of its own', { timeout: 600_000 }, () => {
  const { modules, env, succeed, npmInstall, install, node, cli, backendLine } = ownProject();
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
  const NATIVE = /^Backend: tensorflow on the .PU \(@tensorflow\/tfjs-node-gpu, [^)]*\)\n$/;

  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const url = `http://127.0.0.1:${server.address().port}/`;
    Object.assign(env, {
      TFJS_NODE_CDN_STORAGE: url,
      TFJS_NODE_BASE_URI: `${url}libtensorflow-`,
      npm_config_tfjs_binding_binary_host_mirror: url,
    });
    await install();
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
    const { stdout } = await cli(['doctor'], {
      PATH: pathWith({ 'nvidia-smi': nvidiaSmi(1) }),
      CUDA_VISIBLE_DEVICES: '',
    });
    expect(stdout).toContain('TensorFlow does not use the NVIDIA GPU');
    expect(stdout).toContain('CUDA_VISIBLE_DEVICES hides every card');
  });

  test('a download that fails is an error, and what worked is put back', async () => {
    const { code, stderr } = await cli(['setup', '--force', '--no-conda']);
    expect(code).toBe(1);
    expect(stderr).toMatch(/own installer failed:.*socket hang up/s);
    expect(await backendLine()).toMatch(NATIVE);
  });

  test("setup takes the package's own installer by itself if libstdc++ is too old for conda's", async () => {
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
    const onRhel9 = `data:text/javascript,${encodeURIComponent(withLibstdcxx(29))}`;
    const bin = join(modules, '.bin/tfjs-trainer');
    const { code, stdout, stderr } = await node(['--import', onRhel9, bin, 'setup']);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(stdout).toMatch(/^Taking the package's own installer, because .* needs GLIBCXX_3.4.30/);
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
