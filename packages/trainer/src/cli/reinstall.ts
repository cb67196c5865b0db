import { existsSync, mkdirSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';

/** How Windows refuses to rename or remove a folder while any file in it is open. */
const IN_USE_CODES: unknown[] = ['EPERM', 'EBUSY', 'EACCES'];

/** A virus scanner holds new files open for a moment, so such a refusal is retried. */
const RETRIES = { maxRetries: 6, retryDelay: 100 };

/** Runs an install in an empty folder. If it fails, whatever was there is put back. */
export async function reinstall<Result>(
  directory: string,
  install: () => Promise<Result>,
): Promise<Result> {
  // The new one cannot be built elsewhere and moved in: conda writes its path into its files.
  const previous = `${directory}-previous`;
  await remove(previous);
  if (existsSync(directory)) await move(directory, previous);
  let result: Result;
  try {
    mkdirSync(directory);
    result = await install();
  } catch (error) {
    await restore(directory, previous).catch((failure) =>
      console.error(`Could not undo the install: ${messageOf(failure)}`),
    );
    throw error;
  }
  // The new install works, so it stays even if the old one cannot be removed.
  await remove(previous).catch((error) =>
    console.error(`Could not remove ${previous}, which is no longer needed: ${messageOf(error)}`),
  );
  return result;
}

async function restore(directory: string, previous: string): Promise<void> {
  await remove(directory);
  if (existsSync(previous)) await move(previous, directory);
}

function remove(directory: string): Promise<void> {
  return rm(directory, { recursive: true, force: true, ...RETRIES });
}

async function move(from: string, to: string, attempt = 1): Promise<void> {
  try {
    await rename(from, to);
  } catch (error) {
    if (process.platform !== 'win32' || !IN_USE_CODES.includes(codeOf(error))) throw error;
    if (attempt > RETRIES.maxRetries) {
      throw new SidelogError(
        'ERR_SETUP_FAILED',
        `${from} is in use (${codeOf(error)}). Close the programs that have its files open, such ` +
          'as a training run, and run setup again',
        { cause: error },
      );
    }
    await delay(attempt * RETRIES.retryDelay);
    await move(from, to, attempt + 1);
  }
}
