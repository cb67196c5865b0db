import { cpSync, existsSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT_DIR } from '@pkg/harness';
import { project } from './project';

/** A built git repository of the checkout's files as they are now. Packing it disturbs no other test. */
export async function copyOfRepo() {
  const { cwd, run } = project();
  const listing = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  const sources = (await project(ROOT_DIR).run('git', ...listing)).split('\0').filter(Boolean);
  const built = readdirSync(join(ROOT_DIR, 'packages')).flatMap((name) =>
    ['dist', 'generated'].map((folder) => `packages/${name}/${folder}`),
  );
  for (const path of [...sources, ...built].filter((path) => existsSync(join(ROOT_DIR, path)))) {
    cpSync(join(ROOT_DIR, path), join(cwd, path), { recursive: true });
  }
  symlinkSync(join(ROOT_DIR, 'node_modules'), join(cwd, 'node_modules'));

  async function commit() {
    await run('git', 'add', '--all');
    const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid'];
    await run('git', ...author, 'commit', '--quiet', '--message=Copy');
  }
  await run('git', 'init', '--quiet');
  await commit();

  return {
    cwd,
    url: `git+file://${cwd}`,
    pack: (...names) => run('npm', 'pack', ...names.map((name) => `--workspace=packages/${name}`)),
    tarball: (name) =>
      join(
        cwd,
        readdirSync(cwd).find((file) => file.startsWith(`pkg-${name}-`)),
      ),
    /** Commits a new release, whose `tfevents` command only prints `words`. */
    release(words) {
      const bin = join(cwd, 'packages/summary-writer/bin/tfevents.js');
      writeFileSync(bin, `#!/usr/bin/env node\nconsole.log('${words}');\n`);
      return commit();
    },
  };
}
