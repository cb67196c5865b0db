import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import { copyOut } from '../checkpoint/copies.js';
import type { Outputs } from '../step/outputs.js';
import { isPlainObject, outline } from '../step/tensors.js';
import type { AnyContext, StepContext } from './context.js';
import type { AnyHook } from './hook.js';

/** What a prediction step gives for a batch. Each tensor has a row for each sample. */
export type Predicted = tf.Tensor | tf.Tensor[] | Record<string, tf.Tensor>;

/** A tensor's values, on the host. */
interface Rows {
  data: tf.TypedArray;
  shape: number[];
  dtype: tf.DataType;
}

/** Runs a step on each batch, and joins what it returns. It is the one hook of its evaluation. */
export class Prediction implements AnyHook {
  readonly #predict: (batch: unknown) => Predicted;
  #batches: Record<string, Rows>[] = [];
  #form: 'tensor' | 'list' | 'object' | undefined;

  constructor(predict: (batch: unknown) => Predicted) {
    this.#predict = predict;
  }

  /** The evaluation's step. */
  step(batch: unknown): Outputs {
    const returned = this.#predict(batch);
    const isList = Array.isArray(returned);
    const parts = isList || isPlainObject(returned) ? { ...returned } : { output: returned };
    if (!Object.values(parts).every((part) => part instanceof tf.Tensor && part.rank > 0)) {
      throw refuse(
        `the step must return tensors with a row for each sample, got ${outline(returned)}`,
      );
    }
    this.#form = returned instanceof tf.Tensor ? 'tensor' : isList ? 'list' : 'object';
    return parts as Outputs;
  }

  afterValIter({ outputs, afterRead }: StepContext<unknown>): Promise<void> | undefined {
    const reads = Object.entries(outputs as Record<string, tf.Tensor>).map(
      async ([key, tensor]) => {
        const { shape, dtype } = tensor;
        return [key, { data: await copyOut(tensor), shape, dtype }];
      },
    );
    return afterRead(Promise.all(reads), (rows) => this.#batches.push(Object.fromEntries(rows)));
  }

  /**
   * Each batch was split among the ranks in rank order, so interleaving their results restores the
   * samples' order.
   */
  afterValEpoch({ gather }: AnyContext): void {
    const ranks = gather({ batches: this.#batches, form: this.#form });
    this.#form = ranks.find(({ form }) => form)?.form;
    const longest = Math.max(...ranks.map(({ batches }) => batches.length));
    this.#batches = Array.from({ length: longest }, (_, index) =>
      ranks.flatMap(({ batches }) => batches.slice(index, index + 1)),
    ).flat();
  }

  /** The rows of all batches, in the form that the step gave them. */
  result(): Predicted {
    const keys = Object.keys(this.#batches[0]);
    const columns = keys.map((key) => this.#batches.map((batch) => batch[key]));
    for (const [index, column] of columns.entries()) checkAlike(keys[index], column);
    const tensors = columns.map(join);
    if (this.#form === 'object')
      return Object.fromEntries(keys.map((key, at) => [key, tensors[at]]));
    return this.#form === 'list' ? tensors : tensors[0];
  }
}

/**
 * The default step. It applies the model to the batch if that is a tensor, and otherwise to its
 * `x`.
 */
export function applying(model: tf.LayersModel | undefined): (batch: unknown) => Predicted {
  if (!model) throw refuse('give a step, since the runner has no model');
  return (batch) => {
    const input = batch instanceof tf.Tensor ? batch : Object(batch).x;
    if (input) return model.apply(input, { training: false }) as tf.Tensor;
    throw refuse(`give a step, since the batch ${outline(batch)} has no x`);
  };
}

function checkAlike(key: string, column: (Rows | undefined)[]): void {
  const forms = new Set(column.map((rows) => rows && `${rows.dtype}[${rows.shape.slice(1)}]`));
  if (forms.size === 1) return;
  throw refuse(
    `the rows of ${describe(key)} cannot be joined, since they are ${[...forms].slice(0, 2).map(String).join(' and ')}; pad them to one shape in the step`,
  );
}

function join(column: Rows[]): tf.Tensor {
  const [{ shape, dtype }] = column;
  const count = column.reduce((sum, rows) => sum + rows.shape[0], 0);
  const whole = [count, ...shape.slice(1)];
  if (dtype === 'string')
    return tf.tensor(
      column.flatMap(({ data }) => [...data]),
      whole,
      dtype,
    );
  const values = tf.util.getTypedArrayFromDType(dtype as 'float32', tf.util.sizeFromShape(whole));
  let end = 0;
  for (const { data } of column) {
    values.set(data, end);
    end += data.length;
  }
  return tf.tensor(values, whole, dtype);
}

function refuse(fault: string): SidelogError {
  return new SidelogError('ERR_INVALID_STEP', `Runner.predict: ${fault}`);
}
