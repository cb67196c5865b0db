// What users do with the tarballs, in order, under each package manager. Every command also checks
// that no registry was asked for `@pkg/*` or the AWS SDK.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { hasConda } from '@pkg/harness';
import { transformSync } from 'esbuild';
import { beforeAll, describe, expect, test } from 'vitest';
import { samplesOf } from '../docs/samples';
import { emptyProject, installed } from './project';
import { copyOfRepo } from './repo';

const [LOGGING, TRAINING] = samplesOf('README.md');

const repo = await copyOfRepo();
const tools = await installed('pnpm@10', 'yarn@1', '@yarnpkg/cli-dist@4');
const script = (path) => ['node', join(tools.cwd, 'node_modules', path)];

const MANAGERS = {
  npm: { command: ['npm'], frozen: 'ci', update: 'update' },
  pnpm: {
    command: script('pnpm/bin/pnpm.cjs'),
    frozen: 'install --frozen-lockfile',
    update: 'update',
  },
  'Yarn 1': {
    command: script('yarn/bin/yarn.js'),
    frozen: 'install --frozen-lockfile',
    update: 'upgrade',
  },
  'Yarn 4': {
    command: script('@yarnpkg/cli-dist/bin/yarn.js'),
    frozen: 'install --immutable',
    update: 'up --recursive *',
  },
};

/** A project for each package manager. */
const apps = {};
const eachManager = test.concurrent.for(Object.keys(MANAGERS));
const manage = (name, ...args) => apps[name].run(...MANAGERS[name].command, ...args);
const exec = (name, ...args) => manage(name, 'exec', ...(name === 'Yarn 4' ? [] : ['--']), ...args);
const copyIn = (name, file) => cpSync(join(import.meta.dirname, file), join(apps[name].cwd, file));

beforeAll(async () => {
  await repo.pack('summary-writer', 's3-sync', 'trainer');
  for (const name of Object.keys(MANAGERS)) apps[name] = await emptyProject();
});

describe('the writer and the mirror', { timeout: 600_000 }, () => {
  eachManager('%s installs them, adds a package, reinstalls and updates', async (name) => {
    const { frozen, update } = MANAGERS[name];
    await manage(name, 'add', repo.tarball('summary-writer'), repo.tarball('s3-sync'));
    await manage(name, 'add', 'isexe@2');
    apps[name].remove('node_modules');
    await manage(name, ...frozen.split(' '));
    await manage(name, ...update.split(' '));

    apps[name].write('log.mjs', `import '@pkg/s3-sync';\n${LOGGING}`);
    await exec(name, 'node', 'log.mjs');
    expect(await exec(name, 'tfevents', 'inspect', 'runs')).toMatch(/scalar +100 .*\n +image +1 /);
  });
});

describe('the mirror behind a proxy', { timeout: 600_000 }, () => {
  eachManager('%s installs the agents that reach a proxy', async (name) => {
    copyIn(name, 'through-proxy.mjs');
    expect(await exec(name, 'node', 'through-proxy.mjs')).toMatch(
      /^http: The proxy .* answers 407.*\nhttps: The proxy .* answers 407/m,
    );
  });
});

describe('a newer tarball of the same version', { timeout: 600_000 }, () => {
  beforeAll(async () => {
    await repo.release('the second release');
    await repo.pack('summary-writer');
    cpSync(repo.tarball('summary-writer'), join(repo.cwd, 'renamed.tgz'));
  });

  eachManager('%s upgrades to it', async (name) => {
    // Yarn 1 caches a tarball by its path, so the manual says to rename the new one.
    const file = name === 'Yarn 1' ? 'renamed.tgz' : 'pkg-summary-writer-0.1.0.tgz';
    await manage(name, 'add', join(repo.cwd, file));
    expect(await exec(name, 'tfevents')).toContain('the second release');
  });
});

// install.test.ts has npm's turn.
describe('the trainer', { timeout: 600_000 }, () => {
  test.concurrent.for(['pnpm', 'Yarn 1', 'Yarn 4'])('trains under %s', async (name) => {
    const app = apps[name];
    await manage(name, 'add', repo.tarball('trainer'), '@tensorflow/tfjs');
    if (name === 'Yarn 4') {
      // TensorFlow.js imports packages that it does not declare, which Plug'n'Play forbids.
      const setup = await app.attempt(...MANAGERS[name].command, 'tfjs-trainer', 'setup');
      expect(setup.stderr).toContain('yarn config set nodeLinker node-modules');
      await manage(name, 'config', 'set', 'nodeLinker', 'node-modules');
      await manage(name, 'install');
    }
    app.write('train.mjs', transformSync(TRAINING, { loader: 'ts' }).code);
    expect(await app.run('node', 'train.mjs')).toMatch(/epoch 10\/10.*Backend: wasm/s);
  });

  test.runIf(hasConda())("gets the native backend in pnpm's layout", async () => {
    await exec('pnpm', 'tfjs-trainer', 'setup');
    await manage('pnpm', 'add', 'isexe@3');
    apps.pnpm.remove('runs');
    expect(await apps.pnpm.run('node', 'train.mjs')).toContain('Backend: tensorflow');
  });
});

describe('imageFolder', { timeout: 600_000 }, () => {
  test.concurrent.for(['pnpm', 'Yarn 1', 'Yarn 4'])(
    'finds a sharp that %s adds later',
    async (name) => {
      await manage(name, 'add', 'sharp');
      copyIn(name, 'read-picture.mjs');
      expect(await apps[name].run('node', 'read-picture.mjs')).toContain('64 red pixels');
    },
  );
});
