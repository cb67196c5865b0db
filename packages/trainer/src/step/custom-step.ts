import * as tf from '@tensorflow/tfjs';
import { keepingConstraints } from '../corrections/layers/constraints.js';
import type { Executor } from './executor.js';
import { keepOutputs, type Outputs } from './outputs.js';
import { withSeed } from './random.js';
import type { StepFunction, Stepper, StepRequest } from './step.js';
import { release, retain } from './tensors.js';
import type { WeightSet } from './weights.js';

/** The step of a user who does the update in `trainStep`. */
export function customStep(
  trainStep: StepFunction<unknown, unknown> | undefined,
  valStep: StepFunction<unknown, unknown> | undefined,
  weights: WeightSet,
  executor: Executor,
): Stepper {
  const run = (name: string, step: typeof valStep, { batch, info, seed }: StepRequest): Outputs =>
    // A `trainStep` has no required outputs, so it may return nothing.
    withSeed(seed, () => keepOutputs(name, step?.(batch, info) ?? {}));
  const variables = weights.all.map(({ variable }) => variable);
  return {
    train(request) {
      let outputs: Outputs = {};
      executor.run(() => {
        const step = (): Outputs =>
          keepingConstraints(variables, () => run('trainStep', trainStep, request));
        outputs = request.gradients ? keepingGradients(weights, request.gradients, step) : step();
      });
      return outputs;
    },
    validate(request) {
      let outputs: Outputs = {};
      executor.run(() => {
        outputs = run('valStep', valStep, request);
      });
      return outputs;
    },
  };
}

/** Runs a step, and keeps the last gradient that it takes of each weight, whichever optimizer asks. */
function keepingGradients(
  weights: WeightSet,
  kept: Map<string, tf.Tensor>,
  step: () => Outputs,
): Outputs {
  const names = new Map(weights.all.map(({ name, variable }) => [variable as tf.Tensor, name]));
  const engine = tf.engine();
  const { gradients } = engine;
  engine.gradients = (f, xs, ...rest) => {
    const result = gradients.call(engine, f, xs, ...rest);
    for (const [index, gradient] of result.grads.entries()) {
      const name = names.get(xs[index]);
      if (name === undefined || !gradient || engine.state.gradientDepth > 0) continue;
      release(kept.get(name));
      kept.set(name, retain(gradient));
    }
    return result as never;
  };
  try {
    return step();
  } finally {
    engine.gradients = gradients;
  }
}
