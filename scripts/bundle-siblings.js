// Run in a package before packing (and with --remove after): copies the workspaces that its code
// imports into dist/node_modules, so that one tarball is enough and npm never looks for `@pkg/*`
// on a registry, where that scope is not ours.
import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

const manifestOf = (directory) => JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8'));
const target = 'dist/node_modules';

rmSync(target, { recursive: true, force: true });
if (!process.argv.includes('--remove')) {
  const { dependencies, devDependencies } = manifestOf('.');
  const siblings = Object.keys(devDependencies).filter((name) => /^@pkg\/(?!harness$)/.test(name));
  for (const name of siblings) {
    const source = join('..', name.slice('@pkg/'.length));
    const sibling = manifestOf(source);
    for (const [needed, range] of Object.entries(sibling.dependencies)) {
      if (dependencies[needed] !== range) {
        throw new Error(
          `${name} needs ${needed}@${range}: add that to this package's dependencies`,
        );
      }
    }
    for (const part of ['package.json', ...sibling.files.filter((file) => file !== 'bin')]) {
      cpSync(join(source, part), join(target, name, part), { recursive: true });
    }
  }
}
