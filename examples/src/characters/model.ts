import * as tf from '@tensorflow/tfjs';

/** The most characters that the model reads at once. */
export const CONTEXT = 64;
const [WIDTH, HEADS, BLOCKS] = [64, 4, 2];

/** A decoder-only transformer, made of bare variables. */
export class Transformer {
  readonly variables: Record<string, tf.Variable> = {};

  constructor(vocabularySize: number) {
    const add = (name: string, shape: number[], deviation = shape[0] ** -0.5): void => {
      this.variables[name] = tf.tidy(() => tf.variable(tf.randomNormal(shape, 0, deviation)));
    };
    add('tokens', [vocabularySize, WIDTH], 1);
    add('positions', [CONTEXT, WIDTH], 0.5);
    for (let block = 0; block < BLOCKS; block++) {
      for (const name of ['query', 'key', 'value', 'mix']) add(`${block}/${name}`, [WIDTH, WIDTH]);
      add(`${block}/up`, [WIDTH, 2 * WIDTH]);
      add(`${block}/down`, [2 * WIDTH, WIDTH]);
    }
    add('head', [WIDTH, vocabularySize], 0.02);
  }

  /** From tokens [n, length], the logits [n, length, vocabulary] of the token after each. */
  logits(tokens: tf.Tensor): tf.Tensor {
    const [count, length] = tokens.shape;
    const { tokens: table, positions } = this.variables;
    let x = tf.gather(table, tokens).add(positions.slice(0, length)).reshape([-1, WIDTH]);
    for (let block = 0; block < BLOCKS; block++) {
      x = x.add(this.#attend(normalise(x), block, length));
      const hidden = tf.relu(this.#project(normalise(x), `${block}/up`));
      x = x.add(this.#project(hidden, `${block}/down`));
    }
    return this.#project(normalise(x), 'head').reshape([count, length, -1]);
  }

  #attend(x: tf.Tensor, block: number, length: number): tf.Tensor {
    const [query, key, value] = ['query', 'key', 'value'].map((name) =>
      this.#project(x, `${block}/${name}`)
        .reshape([-1, length, HEADS, WIDTH / HEADS])
        .transpose([0, 2, 1, 3]),
    );
    const places = tf.range(0, length);
    const future = tf.less(places.expandDims(1), places).toFloat().mul(-1e9);
    const scores = tf
      .matMul(query, key, false, true)
      .mul((WIDTH / HEADS) ** -0.5)
      .add(future);
    const mixed = tf.matMul(tf.softmax(scores), value).transpose([0, 2, 1, 3]);
    return this.#project(mixed.reshape([-1, WIDTH]), `${block}/mix`);
  }

  #project(x: tf.Tensor, name: string): tf.Tensor {
    return tf.matMul(x, this.variables[name]);
  }
}

function normalise(x: tf.Tensor): tf.Tensor {
  return x.mul(tf.rsqrt(x.square().mean(-1, true).add(1e-6)));
}
