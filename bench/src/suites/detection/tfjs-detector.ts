import * as tf from '@tensorflow/tfjs';
import { BATCH, CLASSES, HEIGHT, type Outputs, ROIS, WIDTH } from './head-outputs.js';

/**
 * The plain mode in tfjs's ops, the quick way: only the best 1,000 pairs are decoded, and one
 * suppression serves all classes, whose boxes are moved apart for it. Gives each image's scores.
 */
export function detectWithTfjs(outputs: Outputs): number[][] {
  return tf.tidy(() => {
    const [logits, deltas, rois] = [outputs.classLogits, outputs.boxDeltas, outputs.rois].map(
      ({ data, shape }) => tf.tensor(data, shape),
    );
    const foreground = tf.softmax(logits).slice([0, 0, 1]).reshape([BATCH, -1]);
    const { values, indices } = tf.topk(foreground, 1000);
    const int = (value: number): tf.Scalar => tf.scalar(value, 'int32');
    const row = tf
      .floorDiv(indices, int(CLASSES - 1))
      .add(tf.range(0, BATCH * ROIS, ROIS, 'int32').expandDims(1));
    const classId = tf.mod(indices, int(CLASSES - 1)).add(int(1));

    const picked = tf.gather(deltas.reshape([-1, 4]), row.mul(int(CLASSES)).add(classId).flatten());
    const [shift, growth] = tf.split(picked.div([10, 10, 5, 5]), 2, 1);
    const [min, max] = tf.split(tf.gather(rois.reshape([-1, 4]), row.flatten()), 2, 1);
    const size = max.sub(min).add(1);
    const newSize = growth
      .minimum(Math.log(1000 / 16))
      .exp()
      .mul(size);
    const newMin = min.add(size.mul(shift.add(0.5))).sub(newSize.div(2));
    const boxes = tf
      .concat([newMin, newMin.add(newSize).sub(1)], 1)
      .minimum([HEIGHT - 1, WIDTH - 1, HEIGHT - 1, WIDTH - 1])
      .maximum(0);
    const apart = tf.unstack(
      boxes.add(classId.reshape([-1, 1]).mul(WIDTH)).reshape([BATCH, -1, 4]),
    );
    boxes.dataSync();
    classId.dataSync();

    return tf.unstack(values).map((scores, image) => {
      const kept = tf.image.nonMaxSuppression(
        apart[image] as tf.Tensor2D,
        scores as tf.Tensor1D,
        100,
        0.5,
        0.05,
      );
      return [...tf.gather(scores, kept).dataSync()];
    });
  });
}
