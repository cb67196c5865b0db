// Nothing here loads TensorFlow.js, so it all runs in a worker.
export { BoxDetector, type BoxDetectorOptions } from './box-detector.js';
export { type Corners, type Detection, intersectionOverUnion } from './boxes.js';
export { COCO_80_CLASSES, COCO_91_CLASSES } from './coco.js';
export type { HeadOutputs, Shaped } from './head-outputs.js';
