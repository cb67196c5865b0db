import { randomBytes } from 'node:crypto';
import { appendFileSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { DeleteObjectCommand } from '@aws-sdk/client-s3';
import { type Minio, runNode, scratchDir } from '@pkg/harness';
import { list } from '@pkg/s3-sync';
import { runPeer } from '../../peers.js';
import { duration, figure } from '../../report.js';

const CHUNK_BYTES = 2 ** 24;

interface Tree {
  files: number;
  bytesEach: number;
}

/** What one transfer, in a process of its own, reports. Loading and connecting are not in `ms`. */
interface Measured {
  ms: number;
  peakBytes: number;
}

const CONTENDERS: Record<string, (args: string[]) => Promise<Measured>> = {
  's3-sync': async (args) => {
    const { code, stdout, stderr } = await runNode([
      join(import.meta.dirname, 'transfer.js'),
      ...args,
    ]);
    if (code !== 0) throw new Error(stderr);
    return JSON.parse(stdout);
  },
  s3fs: (args) => runPeer('s3fs_transfer.py', args),
};

/** Has each contender push a tree and pull it back, by turns. Gives the best time and the worst memory. */
export async function compareTransfers(
  minio: Minio,
  tree: Tree,
  rounds: number,
): Promise<Record<string, string>[]> {
  const source = makeTree(tree);
  const Bucket = await minio.createBucket();
  const url = `s3://${Bucket}/run`;
  const results = new Map<string, { push: Measured; pull: Measured }[]>();
  for (let round = 0; round < rounds; round++) {
    for (const [name, transfer] of Object.entries(CONTENDERS)) {
      const copy = scratchDir();
      const push = await transfer(['push', source, url]);
      const pull = await transfer(['pull', copy, url]);
      results.set(name, [...(results.get(name) ?? []), { push, pull }]);
      const sizes = readdirSync(copy).map((file) => statSync(join(copy, file)).size);
      if (sizes.filter((size) => size === tree.bytesEach).length !== tree.files) {
        throw new Error(`${name} did not bring every file back`);
      }
      rmSync(copy, { recursive: true });
      for (const { path } of await list(url)) {
        await minio.client.send(new DeleteObjectCommand({ Bucket, Key: `run/${path}` }));
      }
    }
  }
  rmSync(source, { recursive: true });
  const time = (runs: Measured[]): string => duration(Math.min(...runs.map(({ ms }) => ms)));
  const memory = (runs: Measured[]): string =>
    megabytes(Math.max(...runs.map(({ peakBytes }) => peakBytes)));
  return [...results].map(([name, runs]) => {
    const [pushes, pulls] = [runs.map(({ push }) => push), runs.map(({ pull }) => pull)];
    return {
      files: `${figure(tree.files)} × ${megabytes(tree.bytesEach)}`,
      tool: name,
      push: time(pushes),
      'push memory': memory(pushes),
      pull: time(pulls),
      'pull memory': memory(pulls),
    };
  });
}

export function megabytes(bytes: number): string {
  return `${figure(bytes / 1e6)} MB`;
}

function makeTree({ files, bytesEach }: Tree): string {
  const directory = scratchDir();
  for (let i = 0; i < files; i++) {
    for (let left = bytesEach; left > 0; left -= CHUNK_BYTES) {
      appendFileSync(join(directory, `${i}.bin`), randomBytes(Math.min(left, CHUNK_BYTES)));
    }
  }
  return directory;
}
