import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { condaEnvironment, ROOT_DIR, runProcess } from '@pkg/harness';

const PEERS = [
  'python=3.11',
  'pytorch-cpu',
  'tensorboardx',
  'tensorboard',
  's3fs',
  'pillow',
  'pysoundfile',
  // The writers' videos need these older versions.
  'moviepy<2',
  'numpy<2.3',
  'setuptools<81',
];

/** Runs a script from `bench/peers/` with the Python peers installed, and parses the JSON it prints. */
export function runPeer<Result>(script: string, args: string[] = []): Promise<Result> {
  const python = join(condaEnvironment('python-peers', PEERS), 'python');
  return answerOf(python, join(ROOT_DIR, 'bench/peers', script), args);
}

/** Runs a module in a Node process of its own, and parses the JSON it prints. */
export function runJson<Result>(module: URL, args: string[] = []): Promise<Result> {
  return answerOf(process.execPath, fileURLToPath(module), args);
}

async function answerOf<Result>(program: string, script: string, args: string[]): Promise<Result> {
  const { code, stdout, stderr } = await runProcess(program, [script, ...args]);
  if (code !== 0) throw new Error(`${script} failed:\n${stderr}`);
  // Libraries may print lines of their own first.
  return JSON.parse(stdout.trim().split('\n').at(-1) as string) as Result;
}
