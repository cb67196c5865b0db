import { join } from 'node:path';
import { condaEnvironment, ROOT_DIR, runProcess } from '@pkg/harness';

const PEERS = [
  'python=3.11',
  'pytorch-cpu',
  'tensorboardx',
  'tensorboard',
  's3fs',
  'pillow',
  'setuptools<81',
];

/** Runs a script from `bench/peers/` with the Python peers installed, and parses the JSON it prints. */
export async function runPeer<Result>(script: string, args: string[] = []): Promise<Result> {
  const python = join(condaEnvironment('peers', PEERS), 'python');
  const { code, stdout, stderr } = await runProcess(python, [
    join(ROOT_DIR, 'bench/peers', script),
    ...args,
  ]);
  if (code !== 0) throw new Error(`${script} failed:\n${stderr}`);
  return JSON.parse(stdout) as Result;
}
