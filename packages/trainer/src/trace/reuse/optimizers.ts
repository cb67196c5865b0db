// Reuses the update of the built-in optimizers. The learning rate is an input of the recording, so
// a schedule changes it for free.
import * as tf from '@tensorflow/tfjs';
import { isBuiltIn, markBuiltIn } from '../../corrections/built-in.js';
import { keepingConstraints, withoutConstraints } from '../../corrections/layers/constraints.js';
import {
  type Gradients,
  listOf,
  type NamedGradient,
  variableOf,
} from '../../corrections/layers/optimizer-slots.js';
import { BUILT_IN_OPTIMIZERS } from '../../corrections/layers/optimizers.js';
import { type LazyBackend, lazyBackend } from '../lazy/lazy-backend.js';
import { type Recording, replay, specsKey, tryToRecord } from './recording.js';
import { Variants } from './variants.js';

type Optimizer = { learningRate: number; iterations_: number };
type Apply = (this: Optimizer, gradients: Gradients) => void;

/**
 * The sentinel learning rate during a trace: a float32 that no real setting will equal. Optimizers
 * make scalars of it and of its negative, and those become inputs.
 */
const TRACED_RATE = Math.fround(Math.PI * 1e-30);

const variants = new Variants<Recording>({
  ignores: (_, field) => field === 'learningRate' || field === 'iterations_',
});

/** Patches `applyGradients`, for each built-in optimizer. */
export function interceptOptimizers(): void {
  for (const Class of BUILT_IN_OPTIMIZERS) {
    const prototype = Class.prototype as unknown as { applyGradients: Apply };
    const stock = prototype.applyGradients;
    if (!isBuiltIn(stock)) continue;
    prototype.applyGradients = markBuiltIn<Apply>(function (gradients) {
      const backend = lazyBackend();
      if (!backend?.isReusing || !reuse(backend, this, stock, listOf(gradients)))
        stock.call(this, gradients);
      // In `model.fit` and other loops outside a runner, this is where a step ends.
      if (backend && !backend.mode.isStep) backend.queue.launch(true);
    });
  }
}

/** Applies the gradients through a recording, and says whether it could. */
function reuse(
  backend: LazyBackend,
  optimizer: Optimizer,
  stock: Apply,
  named: NamedGradient[],
): boolean {
  const variables = named.map(variableOf);
  const found = variables.every(Boolean) ? variants.find(optimizer) : undefined;
  if (!found) return false;

  const { learningRate } = optimizer;
  const { iterations } = optimizer as unknown as tf.Optimizer;
  const gradients = named.map(({ tensor }) => tensor).filter((tensor) => tensor != null);
  const key = `${named.map(({ tensor }, index) => (tensor ? '' : '-') + variables[index].id)} ${specsKey(gradients)}`;
  const rates = [tf.scalar(learningRate), tf.scalar(-learningRate)];
  const operands = { args: [...rates, ...gradients], state: found.state.concat(variables) };

  const trace = (withGradients: boolean): Recording | null =>
    tryToRecord(
      backend,
      operands,
      (args) => {
        const rest = withGradients ? args.slice(rates.length) : [];
        optimizer.learningRate = TRACED_RATE;
        try {
          const traced = named.map(({ name, tensor }) => ({
            name,
            tensor: tensor && rest.shift(),
          }));
          // Constraints stay out of the recording, since its guard does not watch them.
          withoutConstraints(() => stock.call(optimizer, traced));
        } finally {
          Object.assign(optimizer, { learningRate, iterations_: iterations });
        }
        return [];
      },
      { standIns: [TRACED_RATE, -TRACED_RATE] },
    );

  try {
    let hasNewSlots = false;
    const recording = found.variant.recordings.get(key, () => {
      if (new Set(variables).size < variables.length) return null;
      // An update with no gradients makes any slots that are missing, and leaves them untouched.
      trace(false);
      hasNewSlots = !found.variant.guard.check();
      return hasNewSlots ? null : trace(true);
    });
    if (hasNewSlots) {
      variants.forget(optimizer);
      return reuse(backend, optimizer, stock, named);
    }
    if (!recording) return false;
    keepingConstraints(variables, () => replay(backend, recording, operands));
    optimizer.iterations_ = iterations + 1;
    return true;
  } finally {
    for (const rate of rates) rate.dispose();
  }
}
