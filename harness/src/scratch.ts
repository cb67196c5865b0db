import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { atEnd } from './clean-up.js';

/** A new, empty folder outside the checkout, removed at the end. */
export function scratchDir(): string {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'sidelog-')));
  atEnd(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}
