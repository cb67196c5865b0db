import { ACTIVATIONS } from './activations.js';
import { CONSTRAINTS } from './constraints.js';
import { changeConstructors } from './constructors.js';
import { CONVOLUTIONS } from './convolutions.js';
import { MERGES } from './merges.js';
import { changeMethods } from './method-changes.js';
import { MODELS } from './models.js';
import { NOISE } from './noise.js';
import { NORMS } from './norms.js';
import { OPTIMIZERS } from './optimizers.js';
import { ORTHOGONAL } from './orthogonal.js';
import { PREPROCESSING } from './preprocessing.js';
import { RECURRENT } from './recurrent.js';
import { REFUSALS } from './refused-settings.js';
import { REGULARIZERS } from './regularizers.js';
import { REPEATED_INPUTS } from './repeated-inputs.js';
import { registerLoadedNames, SAVING } from './saving.js';
import { ZERO_SEEDS } from './zero-seeds.js';

/** Makes the changes to layers, initializers and optimizers. Call it once. */
export function correctLayers(): void {
  // A later change to a method wraps an earlier one, so the refusals come last and run first.
  changeMethods([
    ...ACTIVATIONS,
    ...CONSTRAINTS,
    ...CONVOLUTIONS,
    ...MERGES,
    ...MODELS,
    ...NOISE,
    ...NORMS,
    ...OPTIMIZERS,
    ...ORTHOGONAL,
    ...PREPROCESSING,
    ...RECURRENT,
    ...REGULARIZERS,
    ...REPEATED_INPUTS,
    ...SAVING,
    ...ZERO_SEEDS,
    ...REFUSALS,
  ]);
  changeConstructors();
  registerLoadedNames();
}
