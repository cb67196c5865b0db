import * as tf from '@tensorflow/tfjs';
import { isBuiltIn, markBuiltIn } from '../built-in.js';
import { CONVOLUTIONS } from './convolutions.js';
import { ELEMENTWISE } from './elementwise.js';
import type { Gradients } from './gradient.js';
import { INDEXING } from './indexing.js';
import { NORMALISATIONS } from './normalisations.js';
import { POOLS } from './pools.js';
import { PRODUCTS } from './products.js';
import { REARRANGEMENTS } from './rearrangements.js';
import { REDUCTIONS } from './reductions.js';
import { RESIZING } from './resizing.js';

const GRADIENTS: Gradients = {
  ...ELEMENTWISE,
  ...REDUCTIONS,
  ...REARRANGEMENTS,
  ...INDEXING,
  ...PRODUCTS,
  ...CONVOLUTIONS,
  ...POOLS,
  ...NORMALISATIONS,
  ...RESIZING,
};

const OUTPUTS = ['result', 'secondResult'];

/** Registers the gradients that TensorFlow.js lacks, gets wrong, or computes slowly. */
export function replaceGradients(): void {
  for (const [kernelName, { saves, pullBack }] of Object.entries(GRADIENTS)) {
    const stock = tf.getGradient(kernelName);
    // A gradient that the user has registered stays.
    if (stock && !isBuiltIn(stock.gradFunc)) continue;
    const names = saves === 'all' ? [] : saves;
    tf.registerGradient({
      kernelName,
      saveAllInputs: saves === 'all',
      inputsToSave: names.filter((name) => !OUTPUTS.includes(name)),
      outputsToSave: OUTPUTS.map((name) => names.includes(name)),
      gradFunc: markBuiltIn((dy, saved, attrs) => {
        const byName = saved.map((tensor, index) => [names[index] ?? index, tensor]);
        return pullBack(dy as tf.Tensor, Object.fromEntries(byName), attrs as never);
      }),
    });
  }
}
