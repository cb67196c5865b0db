import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import { codeOf, SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import { MIB, type Range, split } from '../layout/parts.js';

/** A range of a file, and the MD5 of its bytes. */
export interface Digest extends Range {
  md5: Buffer;
}

/** Fills `into` from byte `start` of a file. */
export async function readRange(fullPath: string, start: number, into: Buffer): Promise<void> {
  const file = await open(fullPath);
  try {
    for (let filled = 0; filled < into.length; ) {
      const { bytesRead } = await file.read(into, filled, into.length - filled, start + filled);
      if (bytesRead === 0) throw fileChanged(fullPath);
      filled += bytesRead;
    }
  } finally {
    await file.close();
  }
}

export function md5Of(bytes: Buffer): Buffer {
  return createHash('md5').update(bytes).digest();
}

export async function md5OfRange(fullPath: string, range: Range): Promise<Buffer> {
  const hash = createHash('md5');
  const buffer = Buffer.allocUnsafe(Math.min(range.end - range.start, MIB));
  for (const { start, end } of split(range, MIB)) {
    const chunk = buffer.subarray(0, end - start);
    await readRange(fullPath, start, chunk);
    hash.update(chunk);
  }
  return hash.digest();
}

export function fileChanged(fullPath: string): SidelogError {
  return new SidelogError(
    'ERR_FILE_CHANGED',
    `${printable(fullPath)} kept changing while it was read`,
  );
}

/** Whether an error says that a file or its folder is not there, or that a folder has taken its place. */
export function isMissing(error: unknown): boolean {
  return /^(ENOENT|ENOTDIR|EISDIR)$/.test(codeOf(error) ?? '');
}

/** The result of a file-system call, or nothing if the file is not there. */
export function ifPresent<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((error) => {
    if (isMissing(error)) return undefined;
    throw error;
  });
}
