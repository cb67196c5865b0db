import { replaceGradients } from './gradients.js';
import { correctLayers } from './layers/correct-layers.js';

let hasApplied = false;

/** Makes every change to TensorFlow.js. It may be called again, as after another backend has loaded. */
export function applyCorrections(): void {
  if (hasApplied) return;
  hasApplied = true;
  replaceGradients();
  correctLayers();
}
