/**
 * About the width of TensorBoard's cards. Under boxes, smaller images are enlarged towards it, and on
 * larger ones the lines and letters grow, so that both are legible at that size.
 */
export const CARD_PIXELS = 320;

/** How many times an image is enlarged before boxes are drawn on it. */
export function zoomForBoxes(height: number, width: number): number {
  return Math.max(1, Math.floor(CARD_PIXELS / Math.max(height, width, 1)));
}
