import * as tf from '@tensorflow/tfjs';

/** The same detections by another road: whole-tensor ops, and tfjs's suppression class by class. */
export function detectWithTfjs(
  outputs,
  { mode, iouThreshold, scoreThreshold, detectionsPerImage, candidates },
) {
  const [batch, count, classes] = outputs.classLogits.shape;
  let result = [];
  tf.tidy(() => {
    const [logits, deltas, rois, info] = ['classLogits', 'boxDeltas', 'rois', 'imageInfo'].map(
      (name) => tf.tensor(outputs[name].data, outputs[name].shape),
    );
    const foreground = (tensor) => tensor.slice([0, 0, 1]);
    const weighted = foreground(deltas.reshape([batch, count, -1, 4]))
      .div([10, 10, 5, 5])
      .broadcastTo([batch, count, classes - 1, 4]);
    const [shift, growth] = tf.split(weighted, 2, 3);
    const [min, max] = tf.split(rois.expandDims(2), 2, 3);
    const size = max.sub(min).add(1);
    const newSize = growth
      .minimum(Math.log(1000 / 16))
      .exp()
      .mul(size);
    const newMin = min.add(size.div(2)).add(shift.mul(size)).sub(newSize.div(2));
    const last = info.slice([0, 0], [batch, 2]).sub(1).reshape([batch, 1, 1, 2]);
    const boxes = tf
      .concat(
        [newMin, newMin.add(newSize).sub(1)].map((corner) => corner.minimum(last).maximum(0)),
        3,
      )
      .arraySync();
    const scores = foreground(tf.softmax(logits)).arraySync();

    result = scores.map((imageScores, image) => {
      const least = (list) =>
        tf.topk(list, Math.min(candidates, list.length)).values.min().arraySync();
      const found = [];
      for (let c = 0; c < classes - 1; c++) {
        const classScores = imageScores.map((row) => row[c]);
        const cut = least(mode === 'plain' ? imageScores.flat() : classScores);
        const classBoxes = boxes[image].map((row) => row[c]);
        const kept = tf.image.nonMaxSuppression(
          classBoxes,
          classScores.map((score) => (score >= cut ? score : -1)),
          detectionsPerImage,
          iouThreshold,
          scoreThreshold,
        );
        found.push(
          ...kept
            .arraySync()
            .map((roi) => ({ box: classBoxes[roi], score: classScores[roi], classId: c + 1 })),
        );
      }
      return found.sort((a, b) => b.score - a.score).slice(0, detectionsPerImage);
    });
  });
  return result;
}
