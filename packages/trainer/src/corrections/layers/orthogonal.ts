import * as tf from '@tensorflow/tfjs';
import type { MethodChange } from './method-changes.js';

interface Orthogonal {
  gain: number;
  seed?: number;
}

/** Computes the same matrix as the stock initializer, in plain loops. */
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
      const normal = tf.randomNormal([length, count], 0, 1, dtype, initializer.seed);
      const draws = normal.dataSync();
      normal.dispose();
      const vectors = Array.from({ length: count }, (_, vector) =>
        new Float64Array(length).map((_, index) => draws[index * count + vector]),
      );
      orthonormalise(vectors);
      const values = new Float32Array(rows * columns).map((_, index) => {
        const row = Math.floor(index / columns);
        const column = index % columns;
        return initializer.gain * (rows < columns ? vectors[row][column] : vectors[column][row]);
      });
      return tf.tensor(values, shape);
    },
  },
];

/** Gram–Schmidt. Like the stock initializer, it gives the Q whose R has a positive diagonal. */
function orthonormalise(vectors: Float64Array[]): void {
  const zeros = new Float64Array(vectors[0]?.length);
  vectors.forEach((vector, position) => {
    for (let start = 0; start < position; start += 4) {
      const [a, b = zeros, c = zeros, d = zeros] = vectors.slice(
        start,
        Math.min(start + 4, position),
      );
      subtractProjections(vector, a, b, c, d);
    }
    const norm = Math.sqrt(vector.reduce((sum, value) => sum + value * value, 0));
    for (let index = 0; index < vector.length; index++) vector[index] /= norm;
  });
}

/**
 * Makes a vector orthogonal to four orthonormal ones. Taking four at a time needs a quarter as many
 * passes over it.
 */
function subtractProjections(
  vector: Float64Array,
  a: Float64Array,
  b: Float64Array,
  c: Float64Array,
  d: Float64Array,
): void {
  let alongA = 0;
  let alongB = 0;
  let alongC = 0;
  let alongD = 0;
  for (let index = 0; index < vector.length; index++) {
    const value = vector[index];
    alongA += value * a[index];
    alongB += value * b[index];
    alongC += value * c[index];
    alongD += value * d[index];
  }
  for (let index = 0; index < vector.length; index++)
    vector[index] -= alongA * a[index] + alongB * b[index] + alongC * c[index] + alongD * d[index];
}
