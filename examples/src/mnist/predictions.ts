import type { Hook } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { CLASSES, SIDE } from './data.js';

const ROW_LENGTH = 16;

/**
 * After each validation, logs a picture with a row for each predicted digit, in which mistakes are
 * red, and a line of text with the metrics.
 */
export function predictionsHook(): Hook<Record<string, tf.Tensor>, { logits: tf.Tensor }> {
  const width = ROW_LENGTH * SIDE;
  const sheet = new Float32Array(CLASSES * SIDE * width * 3);
  const filled = new Array<number>(CLASSES);

  function draw(pixels: ArrayLike<number>, row: number, isRight: boolean): void {
    const corner = row * SIDE * width + filled[row]++ * SIDE;
    for (let index = 0; index < SIDE * SIDE; index++) {
      const at = 3 * (corner + Math.floor(index / SIDE) * width + (index % SIDE));
      sheet.fill(pixels[index], at, at + (isRight ? 3 : 1));
    }
  }

  return {
    beforeValEpoch() {
      sheet.fill(0);
      filled.fill(0);
    },
    async afterValIter({ batch, outputs, writer }) {
      if (!writer || filled.every((count) => count === ROW_LENGTH)) return;
      const digits = tf.tidy(() => [tf.argMax(outputs.logits, 1), tf.argMax(batch.y, 1)]);
      const [guesses, truths, pixels] = await Promise.all(
        [...digits, batch.x].map((each) => each.data()),
      );
      tf.dispose(digits);
      for (const [index, guess] of guesses.entries()) {
        if (filled[guess] < ROW_LENGTH)
          draw(pixels.subarray(index * SIDE * SIDE), guess, guess === truths[index]);
      }
    },
    afterValEpoch({ writer, iter, valMetrics: { loss, accuracy } }) {
      writer?.image('predictions', { data: sheet, shape: [CLASSES * SIDE, width, 3] }, iter);
      const figures = `**${(100 * accuracy).toFixed(2)}%** right, at a loss of ${loss.toFixed(4)}`;
      writer?.text('report', `After ${iter} iterations: ${figures}`, iter);
    },
  };
}
