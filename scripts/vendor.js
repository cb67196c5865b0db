// Runs in a package before it is packed, and with --undo afterwards. It copies the package's
// `vendoredDependencies` into dist/node_modules, so that no package manager chooses them:
//
// - `@pkg/*`, because that scope is not ours on any registry.
// - The AWS SDK, because its newer releases need Node 22. Pinning it would not be enough, since its
//   parts depend on each other by ranges.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';

const MODULES_DIR = join(import.meta.dirname, '../node_modules');
const VENDOR_DIR = 'dist/node_modules';
/** Holds `dist` as it was built, for --undo. */
const BACKUP_DIR = '.cache/dist';
/** The AWS SDK's builds for bundlers and for TypeScript 3. */
const UNUSED_FOLDERS = ['dist-es', 'ts3.4'];
const IMPORT = /(\b(?:from|import|require)[ (]['"])((?:@[\w-]+\/)?[\w-]+)([\w./-]*)(?=['"])/g;

const manifestOf = (directory) => JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8'));
const own = manifestOf('.');
const vendored = new Set();

/** Copies a package, and whatever it needs that this package does not list as a dependency. */
function vendor(name) {
  if (vendored.has(name)) return;
  vendored.add(name);
  const source = join(MODULES_DIR, name);
  const { files, dependencies = {}, vendoredDependencies = [] } = manifestOf(source);
  const isOurs = name.startsWith('@pkg/');
  const parts = isOurs ? ['package.json', ...files.filter((file) => file !== 'bin')] : ['.'];
  for (const part of parts) {
    cpSync(join(source, part), join(VENDOR_DIR, name, part), {
      recursive: true,
      filter: (path) => !UNUSED_FOLDERS.includes(basename(path)),
    });
  }
  for (const [needed, range] of Object.entries(dependencies)) {
    if (!isOurs) vendor(needed);
    else if (own.dependencies[needed] !== range) {
      throw new Error(`${name} needs ${needed}@${range}: add that to this package's dependencies`);
    }
  }
  vendoredDependencies.forEach(vendor);
}

/** Imports the copies by relative paths, because Yarn's Plug'n'Play looks in no node_modules. */
function importByPath(file) {
  const require = createRequire(file);
  const source = readFileSync(file, 'utf8').replace(IMPORT, (whole, start, name, subpath) => {
    if (!vendored.has(name)) return whole;
    const path = relative(dirname(file), require.resolve(name + subpath));
    return `${start}./${path.replaceAll(sep, '/')}`;
  });
  writeFileSync(file, source);
}

function undo() {
  if (!existsSync(BACKUP_DIR)) return;
  rmSync(VENDOR_DIR, { recursive: true, force: true });
  cpSync(BACKUP_DIR, 'dist', { recursive: true });
  rmSync(BACKUP_DIR, { recursive: true });
}

if (process.argv.includes('--undo')) undo();
else {
  if (existsSync(VENDOR_DIR)) {
    throw new Error('An earlier pack was interrupted: run `npm run postpack`, and build again');
  }
  cpSync('dist', BACKUP_DIR, { recursive: true });
  try {
    own.vendoredDependencies.forEach(vendor);
    for (const file of readdirSync('dist', { recursive: true })) {
      if (/\.c?js$/.test(file)) importByPath(resolve('dist', file));
    }
  } catch (error) {
    undo();
    throw error;
  }
}
