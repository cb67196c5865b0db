import { messageOf } from '@pkg/shared/errors';
import { Argument, Option, program } from 'commander';
import { CUDA_VERSIONS } from '../backend/cuda/nvidia.js';
import { doctor } from './doctor.js';
import { setup } from './setup.js';

program.name('tfjs-trainer').description('Set up and check the backends of TensorFlow.js.');

program
  .command('setup')
  .summary('make the fastest backend for this machine work')
  .description(
    `Make the fastest backend for this machine work, and prove it with a training step. What works already is left alone.

With an NVIDIA GPU that is xla. It takes JAX's CUDA plugin from your Python, or else installs it with pip into node_modules/.sidelog-xla. If that fails, tensorflow is set up for CUDA instead, and if no backend trains on the card the exit code is 1.

tensorflow is set up on every machine. @tensorflow/tfjs-node-gpu goes into node_modules/.sidelog. With micromamba, mamba or conda on the PATH it is built on conda-forge's libtensorflow, which takes a C++ compiler. Without one, or on a system where that library cannot run, its own installer downloads what it needs.`,
  )
  .addArgument(
    new Argument('[backend]', 'set up only this one, on the GPU if there is one').choices([
      'xla',
      'tensorflow',
    ]),
  )
  .option('--force', 'install afresh even if the backend works')
  .option('--gpu', 'install for an NVIDIA GPU where there is none yet, as in an image build')
  .addOption(
    new Option(
      '--cuda <version>',
      "the CUDA of XLA's plugin (default: the newest that the card supports, or 12)",
    ).choices(CUDA_VERSIONS),
  )
  .option('--no-conda', "use the native package's own installer even if there is a conda tool")
  .action(setup);

program
  .command('doctor')
  .description('try each backend, and say what works, what does not and what to do')
  .action(doctor);

try {
  await program.parseAsync();
} catch (error) {
  console.error(`tfjs-trainer: ${messageOf(error)}`);
  process.exitCode = 1;
}
