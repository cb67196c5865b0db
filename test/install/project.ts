import { once } from 'node:events';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { runProcess, scratchDir } from '@pkg/harness';
import { afterAll, expect } from 'vitest';

// Package managers are sent here for the scopes that they must never ask about.
const askedFor = [];
const registry = createServer((request, response) => {
  askedFor.push(decodeURIComponent(request.url));
  response.writeHead(404).end();
}).listen(0, '127.0.0.1');
await once(registry, 'listening');
afterAll(() => void registry.close());
const RECORDER = `http://127.0.0.1:${registry.address().port}`;

/** Returns the requests that the recording registry has had, and forgets them. */
export const takeRequests = () => askedFor.splice(0);

/** A tarball carries its own AWS SDK, so a newer one on the registry cannot reach it. */
const TARBALL_SCOPES = ['pkg', 'aws-sdk', 'smithy'];

/** A stranger's environment: none of the checkout's bins or npm's variables for a running script. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD|NODE_ENV|CI$)/.test(name)),
  ),
  PATH: process.env.PATH.split(':')
    .filter((dir) => !dir.includes('node_modules'))
    .join(':'),
  // A variable also reaches the install that npm runs in its clone of a git dependency.
  'npm_config_@pkg:registry': RECORDER,
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_update_notifier: 'false',
  // npm builds a git dependency each time it fetches it. Only the first time need compile.
  TURBO_CACHE_DIR: scratchDir(),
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
    expect(askedFor, command.join(' ')).toEqual([]);
    expect(code, `${command.join(' ')}\n${stdout}${stderr}`).toBe(0);
    return stdout + stderr;
  }
  return {
    cwd,
    attempt,
    run,
    bin: (name, ...args) => run(join(cwd, 'node_modules/.bin', name), ...args),
    has: (name) => existsSync(join(cwd, 'node_modules', name)),
    write: (name, text) => writeFileSync(join(cwd, name), text),
    remove: (name) => rmSync(join(cwd, name), { recursive: true, force: true }),
  };
}

/** An empty project, in which npm, pnpm and Yarn ask the recording registry for these scopes. */
export async function emptyProject(scopes = TARBALL_SCOPES) {
  const fresh = project();
  fresh.write('package.json', '{ "private": true }');
  // Yarn has a default registry of its own. The tests use the one that npm is set to.
  const usual = (await fresh.run('npm', 'config', 'get', 'registry')).trim();
  const lines = scopes.map((scope) => `@${scope}:registry=${RECORDER}`);
  fresh.write('.npmrc', [`registry=${usual}`, ...lines].join('\n'));
  fresh.write('.yarnrc', `registry "${usual}"\ndisable-self-update-check true\n`);
  const yarnSettings = {
    npmRegistryServer: usual,
    npmScopes: Object.fromEntries(scopes.map((scope) => [scope, { npmRegistryServer: RECORDER }])),
    unsafeHttpWhitelist: ['127.0.0.1'],
    enableTelemetry: false,
  };
  fresh.write('.yarnrc.yml', JSON.stringify(yarnSettings));
  return fresh;
}

/** A new project with these packages installed by npm. */
export async function installed(...specs) {
  const fresh = await emptyProject(specs[0].startsWith('git+') ? ['pkg'] : undefined);
  await fresh.run('npm', 'install', ...specs);
  return fresh;
}
