import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '@pkg/shared/errors';
import type { LeaseStore } from './lease.js';

/** A name that ends in `.tmp` is never mirrored. */
const LOCK_FILE = '.lock.tmp';

/**
 * Keeps a lease's record in a file. The calls are synchronous, to keep the gap between read and
 * write short.
 */
export function lockFile(directory: string): LeaseStore {
  const path = join(directory, LOCK_FILE);
  const read = (): string | undefined => {
    try {
      return readFileSync(path, 'utf8');
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return undefined;
      throw error;
    }
  };
  return {
    async read() {
      const text = read();
      return text === undefined ? undefined : { text, version: text };
    },
    async replace(text, version) {
      if (read() !== version) return false;
      // The user may have removed the directory under a live run.
      if (version === undefined) mkdirSync(directory, { recursive: true });
      try {
        // Writing in place never shows an empty file, and works on a full disk.
        writeFileSync(path, text, { flag: version === undefined ? 'wx' : 'r+' });
        return true;
      } catch (error) {
        if (codeOf(error) === (version === undefined ? 'EEXIST' : 'ENOENT')) return false;
        throw error;
      }
    },
    remove: async () => rmSync(path, { force: true }),
  };
}
