import { hasConda, runScript } from '@pkg/harness';
import { describe, expect, test } from 'vitest';
import { useBackend } from '../../dist/use-backend.js';

const script = (body, env = {}) =>
  runScript(
    `import * as tf from '@tensorflow/tfjs';
     import { useBackend } from '${new URL('../../dist/use-backend.js', import.meta.url)}';
     ${body}`,
    { env: { ...process.env, ...env } },
  );

test('takes a name in any case, and says in one line what it got', async () => {
  const lines = [];
  const info = await useBackend('WASM', { log: (line) => lines.push(line) });
  expect(info).toEqual({ backend: 'wasm', device: 'cpu' });
  expect(lines).toEqual(['Backend: wasm on the CPU (@tensorflow/tfjs-backend-wasm)']);
});

test('a CPU backend takes the options that hold on it by themselves', async () => {
  const options = { tf32: false, deterministic: true, cacheDir: false, log() {} };
  expect(await useBackend('wasm', options)).toEqual({ backend: 'wasm', device: 'cpu' });
});

test.each([
  [['cuda'], 'ERR_INVALID_ARGUMENT', "one of xla, tensorflow, webgpu, wasm, cpu, got 'cuda'"],
  [[{ requireGPU: true }], 'ERR_INVALID_OPTION', 'requireGPU'],
  [['wasm', { requireGpu: true }], 'ERR_NO_GPU', 'the backend is wasm on the CPU'],
  [['webgpu', { deterministic: true }], 'ERR_INVALID_OPTION', 'cannot hold on WebGPU'],
  [['wasm', { cacheDir: 'programs' }], 'ERR_INVALID_OPTION', 'cacheDir is for xla'],
  [[{ cacheDir: true }], 'ERR_INVALID_OPTION', 'cacheDir must be a path or false, got true'],
  [[{ tf32: 'no' }], 'ERR_INVALID_OPTION', 'tf32 must be boolean'],
])('refuses %j', async (args, code, message) => {
  await expect(useBackend(...args)).rejects.toMatchObject({
    code,
    message: expect.stringContaining(message),
  });
});

test('WASM leaves uncaught errors to Node, so that exit listeners run', async () => {
  const { code, stdout } = await script(`
    await useBackend('wasm');
    process.on('exit', () => console.log('ran'));
    setImmediate(() => { throw new Error('lost'); });`);
  expect({ code, stdout }).toEqual({ code: 1, stdout: 'ran\n' });
});

describe.runIf(hasConda())('the native backend', () => {
  test('starts with one line and no more, and may be asked for again', async () => {
    const { stdout, stderr } = await script(`
      await useBackend('tensorflow');
      await useBackend('tensorflow', { log() {} });
      console.log(tf.getBackend(), tf.concat([tf.ones([2]), tf.ones([1])]).sum().arraySync());`);
    expect(stdout).toBe('tensorflow 3\n');
    expect(stderr).toMatch(/^Backend: tensorflow on the .PU \(.*libtensorflow 2\.\d+\.\d+\)\n$/);
  });

  test('works without the utilities that Node has removed', async () => {
    const { stdout } = await script(`
      import util from 'node:util';
      delete util.isArray;
      delete util.isNullOrUndefined;
      await useBackend('tensorflow');
      console.log(tf.concat([tf.ones([2]), tf.ones([1])]).size);`);
    expect(stdout).toBe('3\n');
  });

  test('takes over tensors that were made before it', async () => {
    const { stdout } = await script(`
      await useBackend('wasm');
      const early = tf.variable(tf.tensor([1, 2]));
      await useBackend('tensorflow');
      early.reshape([2]).dispose();
      console.log(early.sum().arraySync());`);
    expect(stdout).toBe('3\n');
  });
});
