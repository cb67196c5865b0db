// The module that a `MirrorSpec` names. The writer loads it in the mirror's own thread.
import { posix } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import type { Mirror, MirrorContext } from '@pkg/shared/mirror';
import { describe } from '@pkg/shared/text';
import type { MirrorPlan } from '../caller/s3-mirror.js';
import { isPlainPath } from '../layout/names.js';
import { Uploader } from '../upload/uploader.js';

/** The limits of the last sync while the process is exiting. */
const EXIT_TIMEOUT_MS = 4000;
const EXIT_DEADLINE_MS = 15_000;

/** Starts to mirror a directory to the prefix that `s3Mirror()` named. */
export function openMirror({ directory, options, onError }: MirrorContext): Mirror {
  const { location, settings, sentByCaller } = options as MirrorPlan;
  const { timeoutMs, deadlineMs } = settings;
  const uploader = new Uploader(directory, location, { ...settings, onError }, sentByCaller);
  uploader.watch();
  return {
    sync: async ({ folder = '.', remove = [] }) =>
      uploader.sync(folder, remove.map(parseRemoval), { timeoutMs, deadlineMs }),
    close: ({ exiting }) =>
      uploader.close({
        timeoutMs: exiting ? Math.min(timeoutMs, EXIT_TIMEOUT_MS) : timeoutMs,
        deadlineMs: exiting ? Math.min(deadlineMs, EXIT_DEADLINE_MS) : deadlineMs,
      }),
  };
}

function parseRemoval(given: string): string {
  const path = posix.normalize(given).replace(/\/$/, '');
  if (isPlainPath(path)) return path;
  throw new SidelogError(
    'ERR_INVALID_ARGUMENT',
    `Expected a path inside the mirrored directory to remove, got ${describe(given)}`,
  );
}
