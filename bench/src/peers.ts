import { join } from 'node:path';
import { condaEnvironment, metricsBin, ROOT_DIR } from '@pkg/harness';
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

/** Gives the `bin` of a conda environment, and installs it if need be. */
type Environment = () => string;

const USUAL: Environment = () => condaEnvironment('python-peers', PEERS);
/** pycocotools and scikit-learn. */
export const METRICS: Environment = metricsBin;
/** PyTorch with torchvision. */
export const VISION: Environment = () =>
  condaEnvironment('torchvision', ['python=3.11', 'pytorch-cpu', 'torchvision=*=cpu*']);

/** Runs a script from `bench/peers/` with the Python peers installed, and parses the JSON it prints. */
export function runPeer<Result>(
  script: string,
  args: string[] = [],
  environment: Environment = USUAL,
): Promise<Result> {
  return answerOf(join(environment(), 'python'), join(ROOT_DIR, 'bench/peers', script), args);
}
