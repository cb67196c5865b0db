/**
 * About the width of TensorBoard's cards. When boxes are drawn, a smaller image is enlarged towards
 * this width, and a larger one gets thicker lines and bigger letters, so that both are legible.
 */
export const CARD_PIXELS = 320;

/** How many times an image is enlarged before boxes are drawn on it. */
export function zoomForBoxes(height: number, width: number): number {
  return Math.max(1, Math.floor(CARD_PIXELS / Math.max(height, width, 1)));
}
