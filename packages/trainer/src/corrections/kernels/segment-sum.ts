import * as tf from '@tensorflow/tfjs';
import { sizeOf } from '../shapes.js';
import type { Kernel } from './kernel.js';

/**
 * Sums in one pass over the rows. The stock kernel makes a pass for each segment, which for an
 * embedding's gradient means one for each word of the vocabulary.
 */
export const segmentSum: Kernel = ({ inputs: { x, segmentIds }, attrs }) => {
  const { numSegments } = attrs as tf.UnsortedSegmentSumAttrs;
  const rowShape = x.shape.slice(segmentIds.rank);
  const width = sizeOf(rowShape);
  const values = x.dataSync();
  const type = x.dtype === 'float32' ? 'float32' : 'int32';
  const sums = tf.util.getTypedArrayFromDType(type, numSegments * width);
  segmentIds.dataSync().forEach((segment, row) => {
    if (segment < 0 || segment >= numSegments) return;
    for (let column = 0; column < width; column++)
      sums[segment * width + column] += values[row * width + column];
  });
  return tf.tensor(sums, [numSegments, ...rowShape], type);
};
