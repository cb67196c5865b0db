import { replaceOrthogonal } from './orthogonal.js';

/** Makes the changes to layers, initializers and optimizers. Call it once. */
export function correctLayers(): void {
  replaceOrthogonal();
}
