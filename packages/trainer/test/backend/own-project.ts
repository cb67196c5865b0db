import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT_DIR, runNode, runProcess, runScript, scratchDir } from '@pkg/harness';
import { expect } from 'vitest';
import { nvidiaSmi, pathWith, plainEnv } from './stand-ins.ts';

/** A user's project outside the checkout, on a machine with no card. `install` puts the trainer in. */
export function ownProject() {
  const project = join(scratchDir(), 'a project');
  const modules = join(project, 'node_modules');
  // What npm tells the scripts of this checkout must not reach the project's own npm.
  const env = Object.fromEntries(
    Object.entries(plainEnv()).filter(([name]) => !/^npm_(?!config_(registry|cache)$)/.test(name)),
  );
  env.PATH = pathWith({ 'nvidia-smi': nvidiaSmi(0) });
  const options = (more) => ({ cwd: project, env: { ...env, ...more } });

  async function succeed(command, args) {
    const result = await runProcess(command, args, options());
    expect(result, result.stderr).toMatchObject({ code: 0 });
    return result.stdout;
  }
  const npmInstall = (...args) =>
    succeed('npm', ['install', '--prefer-offline', '--no-audit', ...args]);

  async function install() {
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{}');
    const packages = ['shared', 'trainer'].map((name) => join(ROOT_DIR, 'packages', name));
    await succeed('npm', ['pack', '--ignore-scripts', ...packages]);
    await npmInstall(...readdirSync(project).filter((name) => name.endsWith('.tgz')));
  }
  const node = (args, more?) => runNode(args, options(more));
  const cli = (args, more?) => node([join(modules, '.bin/tfjs-trainer'), ...args], more);

  /** What `useBackend(args)` prints, followed by the value of an expression if one is given. */
  async function backendLine(args = '', more?, expression?) {
    const source = `
      const { useBackend } = await import('./node_modules/@pkg/trainer/dist/use-backend.js');
      await useBackend(${args}).catch((error) => console.error(error.code, error.message));
      ${expression ? `console.error(${expression});` : ''}`;
    return (await runScript(source, options(more))).stderr;
  }
  return { project, modules, env, succeed, npmInstall, install, node, cli, backendLine };
}
