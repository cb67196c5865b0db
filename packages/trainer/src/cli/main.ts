import { messageOf } from '@pkg/shared/errors';
import { program } from 'commander';
import { doctor } from './doctor.js';
import { setup } from './setup.js';

program.name('tfjs-trainer').description('Set up and check the backends of TensorFlow.js.');

program
  .command('setup')
  .summary('make the native TensorFlow backend work')
  .description(
    `Make the native TensorFlow backend work. If it does already, nothing is changed.

@tensorflow/tfjs-node-gpu goes into node_modules/.sidelog, which npm install leaves alone. With micromamba, mamba or conda on the PATH it is built on conda-forge's libtensorflow (a CUDA build if there is an NVIDIA GPU), which takes a C++ compiler. Otherwise its own installer downloads what it needs.`,
  )
  .option('--force', 'install afresh even if the native backend works')
  .option('--no-conda', "use the package's own installer even if there is a conda tool")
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
