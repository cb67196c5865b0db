import type { Hook } from '@pkg/trainer';
import {
  BoxDetector,
  type Detection,
  intersectionOverUnion,
  type Shaped,
} from '@pkg/trainer/detection';
import type * as tf from '@tensorflow/tfjs';
import type { Batch } from './batches.js';
import type { Placed } from './canvases.js';
import type { Head } from './model.js';

/** Precision and recall count the detections that score above this. */
export const SURE = 0.5;
const MATCHING_IOU = 0.5;

/** Adds `precision` and `recall` to each validation's metrics, and logs its PR curve. */
export function evaluationHook(): Hook<Batch, Head> {
  const detector = new BoxDetector();
  let verdicts: { score: number; isRight: boolean }[] = [];
  let objects = 0;

  /** Best score first, each detection may claim one object of its class that is still free. */
  function judge(detections: Detection[], truth: Placed[]): void {
    const free = new Set(truth);
    for (const { box, score, classId } of detections) {
      const match = [...free].find(
        (object) =>
          object.classId === classId && intersectionOverUnion(box, object.box) >= MATCHING_IOU,
      );
      if (match) free.delete(match);
      verdicts.push({ score, isRight: match !== undefined });
    }
    objects += truth.length;
  }

  return {
    beforeValEpoch() {
      verdicts = [];
      objects = 0;
    },
    async afterValIter({ batch, outputs }) {
      const tensors = [outputs.classLogits, outputs.boxDeltas, batch.rois, batch.imageInfo];
      const [classLogits, boxDeltas, rois, imageInfo] = await Promise.all(tensors.map(read));
      detector.detect({ classLogits, boxDeltas, rois, imageInfo }).forEach((detections, image) => {
        judge(detections, batch.groundTruth[image]);
      });
    },
    afterValEpoch({ valMetrics, writer, iter }) {
      const sure = verdicts.filter(({ score }) => score > SURE);
      const hits = sure.filter(({ isRight }) => isRight).length;
      valMetrics.precision = hits / Math.max(1, sure.length);
      valMetrics.recall = hits / objects;
      const labels = verdicts.map(({ isRight }) => isRight);
      const missed = objects - labels.filter(Boolean).length;
      writer?.prCurve(
        'digits',
        { labels, predictions: verdicts.map(({ score }) => score), missed },
        iter,
      );
    },
  };
}

async function read(tensor: tf.Tensor): Promise<Shaped> {
  return { data: await tensor.data(), shape: tensor.shape };
}
