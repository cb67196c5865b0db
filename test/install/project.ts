import { once } from 'node:events';
import { cpSync, existsSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { ROOT_DIR, runProcess, scratchDir } from '@pkg/harness';
import { afterAll, expect } from 'vitest';

// npm is sent here for the `@pkg` scope, and must never come.
const askedFor = [];
const registry = createServer((request, response) => {
  askedFor.push(request.url);
  response.writeHead(404).end();
}).listen(0, '127.0.0.1');
await once(registry, 'listening');
afterAll(() => void registry.close());

/** A stranger's environment: none of the checkout's bins or npm's variables for a running script. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD|NODE_ENV)/.test(name)),
  ),
  PATH: process.env.PATH.split(':')
    .filter((dir) => !dir.includes('node_modules'))
    .join(':'),
  'npm_config_@pkg:registry': `http://127.0.0.1:${registry.address().port}`,
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
};

/** A folder outside the checkout, and ways to run commands in it. */
export function project(cwd = scratchDir()) {
  const attempt = (command, ...args) =>
    runProcess(command, args, {
      cwd,
      env: { ...env, AWS_ENDPOINT_URL: process.env.AWS_ENDPOINT_URL },
    });
  async function run(...command) {
    const { code, stdout, stderr } = await attempt(...command);
    expect(code, `${command.join(' ')}\n${stdout}${stderr}`).toBe(0);
    expect(askedFor).toEqual([]);
    return stdout + stderr;
  }
  return {
    cwd,
    attempt,
    run,
    bin: (name, ...args) => run(join(cwd, 'node_modules/.bin', name), ...args),
    has: (name) => existsSync(join(cwd, 'node_modules', name)),
    write: (name, text) => writeFileSync(join(cwd, name), text),
  };
}

/** An empty project with these packages installed. */
export async function installed(...specs) {
  const fresh = project();
  fresh.write('package.json', '{ "private": true }');
  await fresh.run('npm', 'install', ...specs);
  return fresh;
}

/** A git repository of the checkout's files as they are now, so that packing disturbs no other test. */
export async function copyOfRepo() {
  const copy = project();
  const listed = await project(ROOT_DIR).run(
    'git',
    'ls-files',
    '-z',
    '--cached',
    '--others',
    '--exclude-standard',
  );
  for (const file of listed
    .split('\0')
    .filter((file) => file && existsSync(join(ROOT_DIR, file)))) {
    cpSync(join(ROOT_DIR, file), join(copy.cwd, file));
  }
  await copy.run('git', 'init', '--quiet');
  await copy.run('git', 'add', '--all');
  await copy.run(
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.invalid',
    'commit',
    '--quiet',
    '--message=Copy',
  );
  return copy;
}
