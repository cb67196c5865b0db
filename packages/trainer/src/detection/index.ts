// Nothing here loads TensorFlow.js, so it all runs in a worker.
export { BoxDetector, type BoxDetectorOptions } from './box-detector.js';
export { type Corners, type Detection, intersectionOverUnion } from './boxes.js';
export { COCO_80_CLASSES, COCO_91_CLASSES } from './coco.js';
export { type CocoEvaluation, type CocoMetric, cocoEvaluate } from './evaluation/coco-evaluate.js';
export type { CocoAnnotations, CocoObject, CocoResult } from './evaluation/coco-json.js';
export type { HeadOutputs, Shaped } from './head-outputs.js';
