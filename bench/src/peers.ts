import { join } from 'node:path';
import { condaEnvironment, ROOT_DIR } from '@pkg/harness';
import { answerOf } from './children.js';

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
