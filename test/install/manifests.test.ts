import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT_DIR } from '@pkg/harness';
import { satisfies } from 'semver';
import { expect, test } from 'vitest';

const read = (...path) => JSON.parse(readFileSync(join(ROOT_DIR, ...path), 'utf8'));
const root = read('package.json');
const PACKAGES = readdirSync(join(ROOT_DIR, 'packages')).map((name) => `packages/${name}`);
const OTHERS = root.workspaces.filter((folder) => folder !== 'packages/*');

test.each(['.', ...PACKAGES, ...OTHERS])('%s names @pkg/* only by path', (folder) => {
  const ranges = Object.entries(read(folder, 'package.json'))
    .filter(([field]) => /^(d|devD|peerD|optionalD)ependencies$/.test(field))
    .flatMap(([, dependencies]) => Object.entries(dependencies))
    .filter(([name, spec]) => name.startsWith('@pkg/') && !spec.startsWith('file:'));
  expect(ranges).toEqual([]);
});

// After an install by git URL the packages are links, and npm installs a link's devDependencies.
test.each(PACKAGES)('%s leaves its devDependencies to the root', (folder) => {
  expect(read(folder, 'package.json').devDependencies).toBeUndefined();
});

test.each(PACKAGES)('the root repeats the dependencies and peers of %s', (folder) => {
  const { dependencies, peerDependencies = {} } = read(folder, 'package.json');
  expect(root).toMatchObject({ dependencies, peerDependencies });
});

test('the AWS SDK that the tarballs carry runs on the oldest Node that they allow', () => {
  const oldest = `${root.engines.node.replace('>=', '')}.0`;
  const sdk = Object.entries(read('package-lock.json').packages).filter(([path]) =>
    /node_modules\/@(aws|smithy)/.test(path),
  );
  expect(sdk.length).toBeGreaterThan(10);
  expect(sdk.filter(([, { engines }]) => !satisfies(oldest, engines?.node ?? '*'))).toEqual([]);
});
