import * as tf from '@tensorflow/tfjs';

/** Computes tensors that must come out the same on every backend. */
export type Case = () => tf.Tensor[] | Promise<tf.Tensor[]>;
export type Cases = Record<string, Case>;

/** Seeded values from `low` to `high`, in a variable, because XLA leaves small tensors to the host. */
export function floats(shape: number[], low = -1, high = 1): tf.Variable {
  const values = new Float32Array(tf.util.sizeFromShape(shape));
  return tf.variable(
    tf.tensor(
      values.map(() => low + (high - low) * Math.random()),
      shape,
    ),
  );
}

export function integers(shape: number[], low: number, end: number): tf.Variable {
  const values = new Int32Array(tf.util.sizeFromShape(shape));
  const drawn = values.map(() => low + Math.floor((end - low) * Math.random()));
  return tf.variable(tf.tensor(drawn, shape, 'int32'), false);
}

export function booleans(shape: number[]): tf.Variable {
  return given(integers(shape, 0, 2).dataSync(), shape, 'bool');
}

export function given(
  values: ArrayLike<number>,
  shape?: number[],
  dtype?: tf.DataType,
): tf.Variable {
  return tf.variable(
    tf.tensor(Array.from(values), shape, dtype),
    (dtype ?? 'float32') === 'float32',
  );
}

/** A scalar that depends on each element of the float outputs in its own way. */
export function weightedSum(outputs: tf.Tensor | tf.Tensor[]): tf.Scalar {
  const terms = [outputs]
    .flat()
    .filter(({ dtype }) => dtype === 'float32')
    .map((output) => {
      const weights = new Float32Array(output.size).map((_, index) => Math.cos(index));
      return tf.sum(tf.mul(output, tf.tensor(weights, output.shape)));
    });
  return terms.reduce((sum, term) => tf.add(sum, term)) as tf.Scalar;
}

// biome-ignore lint/suspicious/noExplicitAny: the ops take tensors of particular ranks
export type Op = (...inputs: any[]) => tf.Tensor | tf.Tensor[];

/** A case for an op's result. */
export function forwardCase(name: string, op: Op, inputs: () => tf.Variable[]): Cases {
  return { [name]: () => [op(...inputs())].flat() };
}

/** A case for an op's result, and one for its gradients. */
export function opCases(name: string, op: Op, inputs: () => tf.Variable[]): Cases {
  return {
    ...forwardCase(name, op, inputs),
    [`${name}: gradient`]() {
      const variables = inputs();
      const trainable = variables.filter((variable) => variable.trainable);
      const { grads } = tf.variableGrads(() => weightedSum(op(...variables)), trainable);
      return Object.values(grads);
    },
  };
}

export function merge(groups: (Cases | Cases[])[]): Cases {
  const entries = groups.flat().flatMap(Object.entries);
  const cases = Object.fromEntries(entries);
  if (Object.keys(cases).length < entries.length) throw new Error('Two cases have the same name');
  return cases;
}
