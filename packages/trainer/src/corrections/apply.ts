import { replaceCompositeOps } from './composite-ops.js';
import { addFileUrls, loadFoldersOnNative } from './file-urls.js';
import { replaceGradients } from './gradients/table.js';
import { replaceKernels } from './kernels/table.js';
import { correctLayers } from './layers/correct-layers.js';
import { replaceTape } from './tape.js';

let hasApplied = false;

/** Makes every change to TensorFlow.js. Call it again after another backend has loaded. */
export function applyCorrections(): void {
  replaceKernels();
  loadFoldersOnNative();
  if (hasApplied) return;
  hasApplied = true;
  replaceTape();
  replaceGradients();
  replaceCompositeOps();
  correctLayers();
  addFileUrls();
}
