import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';

/** Runs one step of a set-up, and shows its output only if it fails. */
export function runStep(
  step: string,
  command: string,
  args: string[],
  options: { cwd: string; env?: NodeJS.ProcessEnv },
): void {
  console.log(`${step}…`);
  const { status, error, stdout, stderr } = spawnSync(command, args, {
    cwd: options.cwd,
    env: { ...process.env, ...options.env },
    encoding: 'utf8',
    maxBuffer: Number.POSITIVE_INFINITY,
    // On Windows, npm is a batch file.
    shell: process.platform === 'win32',
  });
  if (status === 0) return;
  const output = error?.message ?? `${stdout}${stderr}`.trim().split('\n').slice(-30).join('\n');
  throw new SidelogError('ERR_SETUP_FAILED', `${step} failed:\n${output}`);
}

/** Installs npm packages in a folder of their own, without running their scripts. */
export function npmInstall(step: string, cwd: string, dependencies: Record<string, string>): void {
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ private: true, dependencies }));
  const flags = ['--ignore-scripts', '--no-install-links', '--bin-links', '--no-audit'];
  runStep(step, 'npm', ['install', '--prefix=.', ...flags], { cwd });
}
