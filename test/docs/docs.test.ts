import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT_DIR, runProcess, scratchDir } from '@pkg/harness';
import { expect, test } from 'vitest';
import { PAGES, programNameOf, samplesOf, textOf } from './samples';

// The programs in plain JavaScript are run instead, by tutorial.test.ts.
test('the code samples type-check', async () => {
  const cwd = scratchDir();
  symlinkSync(join(ROOT_DIR, 'node_modules'), join(cwd, 'node_modules'));
  const files = PAGES.flatMap((page) =>
    samplesOf(page)
      .filter((sample) => !programNameOf(sample))
      .map((sample, index) => {
        const name = `${page.replaceAll('/', '-')}-${index + 1}.mts`;
        writeFileSync(join(cwd, name), sample);
        return name;
      }),
  );
  expect(files.length).toBeGreaterThan(20);
  const flags = [
    '--noEmit',
    '--strict',
    '--skipLibCheck',
    '--module',
    'nodenext',
    '--target',
    'esnext',
    '--types',
    'node',
  ];
  expect(
    await runProcess(join(cwd, 'node_modules/.bin/tsc'), [...flags, ...files], { cwd }),
  ).toMatchObject({ code: 0, stdout: '' });
});

test.each(PAGES)('the links in %s lead somewhere', (page) => {
  const anchorsOf = (path) =>
    [...textOf(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(
    ([, target, anchor]) => {
      const path = target ? join(dirname(page), target) : page;
      return !existsSync(join(ROOT_DIR, path)) || (anchor && !anchorsOf(path).includes(anchor));
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});
