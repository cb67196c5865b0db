import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT_DIR } from '@pkg/harness';

export const PAGES = [
  ...readdirSync(ROOT_DIR).filter((name) => name.endsWith('.md')),
  ...readdirSync(join(ROOT_DIR, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
  ...readdirSync(join(ROOT_DIR, 'packages')).map((name) => `packages/${name}/README.md`),
];

export const textOf = (page) => readFileSync(join(ROOT_DIR, page), 'utf8');

/** The TypeScript and JavaScript samples of a page. */
export const samplesOf = (page) =>
  [...textOf(page).matchAll(/^```[tj]s\n(.*?)^```/gms)].map((match) => match[1]);

/** The file name in a sample's first line, if it is a JavaScript program that the reader saves and runs. */
export const programNameOf = (sample) => sample.match(/^\/\/ (\S+\.mjs)\n/)?.[1];
