// The parts of `setup` that differ on other systems, in a process that is told it runs on one.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runScript, scratchDir } from '@pkg/harness';
import { describe, expect, test } from 'vitest';
import { pathWith, withLibstdcxx, writeFiles } from './stand-ins.ts';

/** Runs `body` on `system`, with the exports of a module in `cli`. An error is printed. */
async function runOn(system, module, body) {
  const [platform, arch] = system.split(' ');
  const source = `
    const cli = await import('${new URL(`../../dist/cli/${module}.js`, import.meta.url)}');
    Object.defineProperties(process, { platform: { value: '${platform}' }, arch: { value: '${arch}' } });
    try { ${body} } catch (error) { console.log(error.message); }`;
  // Node takes Windows's shell from comspec.
  const env = { ...process.env, comspec: '/bin/sh', PATH: pathWith({ micromamba: '' }) };
  const { stdout, stderr } = await runScript(source, { env });
  return stdout + stderr;
}

test.each([
  ['linux x64', 30, /^micromamba undefined\n/],
  ['linux x64', 33, /^micromamba undefined\n/],
  ['darwin arm64', 0, /^micromamba undefined\n/],
  ['linux x64', 25, /^undefined .* needs GLIBCXX_3.4.30, which .*libstdc\+\+.so.6 lacks/],
  ['linux x64', 29, /^undefined .* needs GLIBCXX_3.4.30/],
  ['linux arm64', 33, /^undefined conda-forge has no libtensorflow for linux arm64/],
  ['win32 x64', 0, /^undefined conda-forge has no libtensorflow for win32 x64/],
])('the choice of conda on %s with GLIBCXX_3.4.%d', async (system, last, expected) => {
  const body = `${withLibstdcxx(last)} console.log(cli.findConda(), cli.whyNotConda());`;
  expect(await runOn(system, 'conda', body)).toMatch(expected);
});

describe("the package's own installer", () => {
  async function install(system, script) {
    const manifest = JSON.stringify({ scripts: { install: script } });
    const folder = writeFiles(scratchDir(), { 'package.json': manifest });
    const body = `cli.runOwnInstaller(${JSON.stringify(folder)});`;
    const output = await runOn(system, 'own-installer', body);
    return { output, read: (path) => readFileSync(join(folder, path), 'utf8') };
  }

  test('on Windows, leaves tensorflow.dll beside the addon', async () => {
    const { read } = await install(
      'win32 x64',
      'mkdir -p deps/lib lib/napi-v8 lib/napi-v9 && echo library | tee lib/napi-v9/tensorflow.dll >deps/lib/tensorflow.dll',
    );
    expect(read('lib/napi-v8/tensorflow.dll')).toBe('library\n');
  });

  test.each([
    ['linux arm64', 'true\n'],
    ['linux x64', '\n'],
  ])('on %s, takes the prebuilt addon only if it is for that processor', async (system, flag) => {
    const { read } = await install(system, 'echo $npm_config_build_from_source >flag');
    expect(read('flag')).toBe(flag);
  });

  test.each([
    ['win32 x64', /needs Python, and Visual Studio/],
    ['linux arm64', /needs Python, make and a C\+\+ compiler/],
  ])('on %s, names the tools that a failed build needs', async (system, tools) => {
    const { output } = await install(system, 'echo node-pre-gyp install failed; exit 1');
    expect(output).toMatch(tools);
  });
});

describe('a reinstall on Windows', () => {
  /** Replaces a file "old" with "new", while `call` is refused so many times for the old folder. */
  async function reinstall(call, refusals) {
    const folder = writeFiles(join(scratchDir(), 'backend'), { old: '' });
    const body = `
      const fs = process.getBuiltinModule('fs');
      const real = fs.promises.${call};
      let left = ${refusals};
      fs.promises.${call} = async (path, ...rest) => {
        if (!fs.existsSync(path + '/old') || left-- <= 0) return real(path, ...rest);
        throw Object.assign(new Error('operation not permitted'), { code: 'EPERM' });
      };
      process.getBuiltinModule('module').syncBuiltinESMExports();
      const folder = ${JSON.stringify(folder)};
      await cli.reinstall(folder, async () => fs.writeFileSync(folder + '/new', ''));`;
    const output = await runOn('win32 x64', 'reinstall', body);
    return { output, files: ['old', 'new'].filter((name) => existsSync(join(folder, name))) };
  }

  test('waits for a file that is open for a moment', async () => {
    expect(await reinstall('rename', 2)).toEqual({ output: '', files: ['new'] });
  });

  test('changes nothing, and says what to close, if a file stays open', async () => {
    expect(await reinstall('rename', Infinity)).toEqual({
      output: expect.stringMatching(/backend is in use .*Close the programs/),
      files: ['old'],
    });
  });

  test('keeps the new install if the old one cannot be removed', async () => {
    expect(await reinstall('rm', Infinity)).toEqual({
      output: expect.stringMatching(/^Could not remove .*backend-previous/),
      files: ['new'],
    });
  });
});
