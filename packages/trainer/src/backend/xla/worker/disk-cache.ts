import { createHash, randomUUID } from 'node:crypto';
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';

/** Above this size, the programs that have gone unused for longest are deleted. */
const MAX_BYTES = 2 * 2 ** 30;
const DIGEST_BYTES = 32;
/** Matches a program's file, or its temporary file. Other files in the folder are left alone. */
const FILE_NAME = /^[0-9a-f]{64}\.xla(\.[0-9a-f-]{36})?$/;

/**
 * Compiled programs in a folder that processes may share. Each file is a SHA-256 checksum followed
 * by the program.
 */
export class DiskCache {
  readonly #directory: string;
  readonly #path: string;

  /** @param key Everything that affects the compiler's output. */
  constructor(directory: string, key: string[]) {
    this.#directory = directory;
    this.#path = join(directory, `${digest(JSON.stringify(key)).toString('hex')}.xla`);
  }

  /** Gives nothing if the file is missing, unreadable or damaged. */
  read(): Buffer | undefined {
    let program: Buffer | undefined;
    try {
      const file = readFileSync(this.#path);
      const body = file.subarray(DIGEST_BYTES);
      if (digest(body).equals(file.subarray(0, DIGEST_BYTES))) program = body;
      utimesSync(this.#path, new Date(), new Date());
    } catch {
      // A read-only cache can still be read from.
    }
    return program;
  }

  write(program: Buffer): void {
    // Programs are machine code, so a folder that is made here is closed to other users.
    mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
    const draft = `${this.#path}.${randomUUID()}`;
    try {
      writeFileSync(draft, Buffer.concat([digest(program), program]));
      renameSync(draft, this.#path);
    } finally {
      rmSync(draft, { force: true });
    }
    this.#prune();
  }

  #prune(): void {
    const files = readdirSync(this.#directory)
      .filter((name) => FILE_NAME.test(name))
      .map((name) => join(this.#directory, name))
      .map((path) => ({ path, size: 0, mtimeMs: 0, ...statSync(path, { throwIfNoEntry: false }) }))
      .sort((a, b) => b.mtimeMs - a.mtimeMs);
    let total = 0;
    for (const { path, size } of files) {
      total += size;
      if (total > MAX_BYTES) rmSync(path, { force: true });
    }
  }
}

function digest(data: string | Buffer): Buffer {
  return createHash('sha256').update(data).digest();
}
