import { join } from 'node:path';
import { condaEnvironment } from '@pkg/harness';

const PACKAGES = [
  'python=3.11',
  'pytorch-cpu',
  'tensorboardx',
  'tensorflow-cpu',
  'pillow',
  'pysoundfile',
  'setuptools<81',
];

/** A Python that has PyTorch and the other writers of event files. */
export const peersPython = () => join(condaEnvironment('writers', PACKAGES), 'python');
