import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasConda, Minio, ROOT_DIR, scratchDir } from '@pkg/harness';
import { buildSync, transformSync } from 'esbuild';
import { beforeAll, describe, expect, test } from 'vitest';
import { samplesOf } from '../docs/samples';
import { emptyProject, installed, project, takeRequests } from './project';
import { copyOfRepo } from './repo';

const PACKAGES = ['summary-writer', 's3-sync', 'trainer'];
const [LOGGING, TRAINING] = samplesOf('README.md');
const LOGGING_BY_REQUIRE = LOGGING.replace(
  /import (.*) from (.*);/,
  'const $1 = require($2);',
).replace('await ', '');
const toJavaScript = (source) => transformSync(source, { loader: 'ts' }).code;
const tool = (name) => join(ROOT_DIR, 'node_modules/.bin', name);

const repo = await copyOfRepo();
const { tarball } = repo;

beforeAll(() => repo.pack(...PACKAGES));

test('the recording registry hears of a request for the scope', async () => {
  await (await emptyProject()).attempt('npm', 'install', '@pkg/harness');
  expect(new Set(takeRequests())).toEqual(new Set(['/@pkg/harness']));
});

test.each(PACKAGES)('publint and attw pass the %s tarball', async (name) => {
  expect(await project().run(tool('publint'), '--strict', tarball(name))).toContain('All good');
  expect(await project().run(tool('attw'), '--profile=esm-only', tarball(name))).toContain(
    'node16 (from ESM)',
  );
});

describe('the summary-writer tarball', () => {
  let app: Awaited<ReturnType<typeof installed>>;
  beforeAll(async () => {
    app = await installed(tarball('summary-writer'));
  });

  test('logs from ESM and from require, without TensorFlow.js or the AWS SDK', async () => {
    app.write('log.mjs', LOGGING);
    app.write('log.cjs', LOGGING_BY_REQUIRE);
    expect([await app.run('node', 'log.mjs'), await app.run('node', 'log.cjs')]).toEqual(['', '']);
    expect(await app.bin('tfevents', 'inspect', 'runs', '--purged')).toMatch(
      /scalar +200 .*\n +image +2 /,
    );
    expect([app.has('@tensorflow'), app.has('@aws-sdk')]).toEqual([false, false]);
  });

  test("logs under Jest's default mode, with no configuration", async () => {
    await app.run('npm', 'install', '--save-dev', 'jest@30', tarball('s3-sync'));
    cpSync(join(import.meta.dirname, 'under-jest.cjs'), join(app.cwd, 'log.test.js'));
    expect(await app.bin('jest')).toMatch(/Tests: +2 passed/);
  });

  test.each(['esm', 'cjs'])(
    'bundled as %s, fails at once with the line that mends it',
    async (format) => {
      app.write('source.js', format === 'esm' ? LOGGING : LOGGING_BY_REQUIRE);
      const outfile = join(app.cwd, `out/bundle.${format === 'esm' ? 'mjs' : 'cjs'}`);
      const bundle = (external) =>
        buildSync({
          entryPoints: [join(app.cwd, 'source.js')],
          bundle: true,
          platform: 'node',
          format,
          outfile,
          external,
          logLevel: 'silent',
        });
      bundle([]);
      expect(await app.attempt('node', outfile)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("mark it as external (esbuild: '--external:@pkg/*')"),
      });
      bundle(['@pkg/*']);
      expect(await app.run('node', outfile)).toBe('');
    },
  );
});

test.runIf(hasConda())('the s3-sync tarball pushes a directory', async () => {
  const minio = await Minio.start();
  const url = `s3://${await minio.createBucket()}/docs`;
  const app = await installed(tarball('s3-sync'));
  await app.bin('s3-sync', 'push', join(repo.cwd, 'docs'), url);
  await app.bin('s3-sync', 'pull', url, 'copy');
  expect(await app.run('diff', '--recursive', join(repo.cwd, 'docs'), 'copy')).toBe('');
  await minio.stop();
});

/** The projects that have the trainer, by the way it was installed. */
const apps = {};

describe.each([
  ['the trainer tarball', 'tarball', () => tarball('trainer'), [TRAINING]],
  ['the repository by git URL', 'git', () => repo.url, [TRAINING, LOGGING]],
])('%s', (_, key, spec, samples) => {
  let app: Awaited<ReturnType<typeof installed>>;
  beforeAll(async () => {
    app = await installed(spec(), '@tensorflow/tfjs', '@types/node@20');
    apps[key] = app;
    app.write('train.mjs', toJavaScript(TRAINING));
  });

  test("runs the README's training example and the bins", async () => {
    expect(await app.run('node', 'train.mjs')).toContain('Backend: wasm');
    const losses = (await app.bin('tfevents', 'export', 'runs', '--tag', 'loss/train'))
      .trim()
      .split('\n');
    expect(Number(losses.at(-1).split(',').at(-1))).toBeLessThan(0.01);
    expect(await app.bin('s3-sync', '--help')).toContain('pull');
    expect(await app.bin('tfjs-trainer', 'doctor')).toContain('tfjs-trainer setup');
  });

  test('does without sharp, until imageFolder says how to get it', async () => {
    app.write(
      'pictures.mjs',
      "import { imageFolder } from '@pkg/trainer';\nawait imageFolder('.', { size: 8, batchSize: 1 });",
    );
    const advice = 'run `npm install sharp@latest`';
    expect((await app.attempt('node', 'pictures.mjs')).stderr).toContain(advice);

    const old = join(scratchDir(), 'sharp');
    mkdirSync(join(old, 'lib'), { recursive: true });
    writeFileSync(join(old, 'lib/index.js'), '');
    const manifest = { name: 'sharp', version: '0.33.5', main: 'lib/index.js' };
    writeFileSync(join(old, 'package.json'), JSON.stringify(manifest));
    await app.run('npm', 'install', old);
    const { stderr } = await app.attempt('node', 'pictures.mjs');
    expect(stderr).toContain(advice);
    expect(stderr).toContain('0.33.5');
  });

  test('finds sharp once it is installed', async () => {
    await app.run('npm', 'install', 'sharp@latest');
    cpSync(join(import.meta.dirname, 'read-picture.mjs'), join(app.cwd, 'read-picture.mjs'));
    expect(await app.run('node', 'read-picture.mjs')).toContain('64 red pixels');
  });

  test('type-checks in a strict consumer', async () => {
    const sources = [
      ...samples,
      "import { BoxDetector } from '@pkg/trainer/detection';\n// @ts-expect-error\nnew BoxDetector({ iou: 1 });",
    ];
    const files = sources.map((source, i) => {
      app.write(`use-${i}.mts`, source);
      return `use-${i}.mts`;
    });
    // Declarations are checked too, but TensorFlow.js's own do not pass.
    const { stdout } = await app.attempt(
      tool('tsc'),
      '--noEmit',
      '--strict',
      '--module',
      'nodenext',
      '--lib',
      'esnext',
      '--target',
      'esnext',
      '--types',
      'node',
      ...files,
    );
    expect(
      stdout
        .split('\n')
        .filter(
          (line) => /^\S/.test(line) && !/^node_modules\/(@tensorflow|@webgpu|@types)\//.test(line),
        ),
    ).toEqual([]);
  });
});

describe('after an install by git URL', { timeout: 600_000 }, () => {
  const npm = (...args) => apps.git.run('npm', ...args);

  test.runIf(hasConda())('tfjs-trainer setup gets the native backend', async () => {
    await apps.git.bin('tfjs-trainer', 'setup');
    apps.git.remove('runs');
    expect(await apps.git.run('node', 'train.mjs')).toContain('Backend: tensorflow');
  });

  test("npm's other commands work, and bring in none of our development tools", async () => {
    await npm('install', 'isexe@2');
    for (const command of ['install', 'dedupe', 'prune', 'ls']) await npm(command);
    // Its exit code says only whether anything is out of date.
    await apps.git.attempt('npm', 'outdated', '--all');
    expect(takeRequests()).toEqual([]);
    expect(['vitest', 'koffi', 'webgpu', 'omggif'].filter(apps.git.has)).toEqual([]);
  });

  test('npm update gets a new commit, and npm ci keeps to it', async () => {
    await repo.release('the second release');
    await npm('update');
    await repo.release('the third release');
    await npm('ci');
    expect(await apps.git.bin('tfevents')).toBe('the second release\n');
    apps.git.write('all.mjs', PACKAGES.map((name) => `import '@pkg/${name}';`).join('\n'));
    await apps.git.run('node', 'all.mjs');
  });

  test('npm rm leaves nothing behind, so that any commit can be installed next', async () => {
    await npm('rm', 'sidelog');
    expect(readFileSync(join(apps.git.cwd, 'package-lock.json'), 'utf8')).not.toMatch(
      /@pkg|sidelog\/p/,
    );
    expect(PACKAGES.filter((name) => apps.git.has(`@pkg/${name}`))).toEqual([]);
  });
});
