import type { Executor } from './executor.js';
import { keepOutputs, type Outputs } from './outputs.js';
import { withSeed } from './random.js';
import type { Step, StepFunction, StepRequest } from './step.js';

/** The step of a user who does the update in `trainStep`. */
export function customStep(
  trainStep: StepFunction<unknown, unknown> | undefined,
  valStep: StepFunction<unknown, unknown> | undefined,
  executor: Executor,
): Step {
  const run = (name: string, step: typeof valStep, { batch, info, seed }: StepRequest): Outputs =>
    // An update has nothing that it must report, so returning nothing is fine.
    withSeed(seed, () => keepOutputs(name, step?.(batch, info) ?? {}));
  return {
    train(request) {
      let outputs: Outputs = {};
      executor.train(() => {
        outputs = run('trainStep', trainStep, request);
      });
      return outputs;
    },
    validate(request) {
      let outputs: Outputs = {};
      executor.validate(() => {
        outputs = run('valStep', valStep, request);
      });
      return outputs;
    },
  };
}
