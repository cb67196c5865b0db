import * as tf from '@tensorflow/tfjs';
import type { MethodChange } from './method-changes.js';

interface Orthogonal {
  gain: number;
  seed?: number;
}

/** Works out the same matrix in plain loops. */
export const ORTHOGONAL: MethodChange[] = [
  {
    classes: ['Orthogonal'],
    method: 'apply',
    reason:
      'Its QR decomposition takes thousands of ops: seconds on any backend, minutes on a compiler',
    run(stock, initializer: Orthogonal, shape: number[], dtype: tf.DataType = 'float32') {
      if (shape.length < 2 || dtype !== 'float32') return stock(initializer, shape, dtype);
      const rows = tf.util.sizeFromShape(shape.slice(0, -1));
      const columns = shape[shape.length - 1];
      const [length, count] = [Math.max(rows, columns), Math.min(rows, columns)];
      const draws = tf.tidy(() =>
        tf.randomNormal([length, count], 0, 1, dtype, initializer.seed).dataSync(),
      );
      const vectors = Array.from({ length: count }, (_, vector) =>
        new Float64Array(length).map((_, index) => draws[index * count + vector]),
      );
      orthonormalise(vectors);
      const values = new Float32Array(rows * columns).map((_, index) => {
        const [row, column] = [Math.floor(index / columns), index % columns];
        return initializer.gain * (rows < columns ? vectors[row][column] : vectors[column][row]);
      });
      return tf.tensor(values, shape);
    },
  },
];

/** Gram–Schmidt, which gives the Q whose R has a positive diagonal, as the stock initializer does. */
function orthonormalise(vectors: Float64Array[]): void {
  vectors.forEach((vector, position) => {
    for (const earlier of vectors.slice(0, position)) {
      const overlap = dot(vector, earlier);
      for (let index = 0; index < vector.length; index++) vector[index] -= overlap * earlier[index];
    }
    const norm = Math.sqrt(dot(vector, vector));
    for (let index = 0; index < vector.length; index++) vector[index] /= norm;
  });
}

function dot(a: Float64Array, b: Float64Array): number {
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += a[index] * b[index];
  return sum;
}
