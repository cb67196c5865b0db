import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';

/** Runs an install in an empty folder. If it fails, whatever was there is put back. */
export async function reinstall<Result>(
  directory: string,
  install: () => Promise<Result>,
): Promise<Result> {
  // The new one cannot be built elsewhere and moved in: conda writes its path into its files.
  const previous = `${directory}-previous`;
  remove(previous);
  if (existsSync(directory)) renameSync(directory, previous);
  try {
    mkdirSync(directory);
    const result = await install();
    remove(previous);
    return result;
  } catch (error) {
    remove(directory);
    if (existsSync(previous)) renameSync(previous, directory);
    throw error;
  }
}

function remove(directory: string): void {
  rmSync(directory, { recursive: true, force: true });
}
