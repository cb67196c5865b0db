import * as tf from '@tensorflow/tfjs';
import { regularizersOf } from '../corrections/layers/regularizers.js';
import { retain } from './tensors.js';

/** Variables and further models to train, in a list or by name. */
export type Variables =
  | readonly (tf.Variable | tf.LayersModel)[]
  | Readonly<Record<string, tf.Variable | tf.LayersModel>>;

/** Whether a value may be among {@link Variables}. */
export function isTrainee(value: unknown): boolean {
  return value instanceof tf.Variable || value instanceof tf.LayersModel;
}

/** One of the run's weights. */
export interface Weight {
  /** Unique in the run, such as `conv1/kernel`. */
  readonly name: string;
  readonly variable: tf.Variable;
  /** If set, checkpoints give this to the saved model, and keep the variable's own value apart. */
  average?: tf.Tensor;
}

/** The weights of a model and of bare variables. */
export class WeightSet {
  /** In an order that freezing a layer does not change. The model's come first. */
  readonly all: Weight[] = [];
  /** How many of {@link all} belong to the model. */
  readonly modelCount: number;
  readonly models: tf.LayersModel[] = [];
  readonly #bare: Weight[] = [];
  readonly #byVariable = new Map<tf.Tensor, Weight>();

  constructor(model: tf.LayersModel | undefined, variables: Variables = []) {
    if (model) this.#addModel('', model);
    this.modelCount = this.all.length;
    for (const [key, entry] of Object.entries(variables)) {
      const name = Array.isArray(variables) ? `variable_${key}` : key;
      if (entry instanceof tf.Variable) this.#bare.push(this.#add(name, entry));
      else this.#addModel(`${name}/`, entry);
    }
  }

  /** The weights that are not frozen at present. */
  trainable(): Weight[] {
    // A layer made with `trainable: false` does not pass that on to its variables, so the model is
    // asked.
    const inModels = this.models
      .flatMap((model) => model.trainableWeights)
      .map((weight) => this.#byVariable.get(weight.read()) as Weight);
    return [...new Set([...inModels, ...this.#bare])].filter(({ variable }) => variable.trainable);
  }

  /** The present values, for {@link assign}. They are the caller's, and nothing is copied. */
  values(): tf.Tensor[] {
    return this.all.map(({ variable }) => retain<tf.Tensor>(variable));
  }

  assign(values: readonly tf.Tensor[]): void {
    for (const [index, { variable }] of this.all.entries()) variable.assign(values[index]);
  }

  /** The regularizers' losses. */
  regularizers(): (() => tf.Scalar)[] {
    return regularizersOf(this.models);
  }

  #addModel(prefix: string, model: tf.LayersModel): void {
    this.models.push(model);
    for (const weight of leavesOf(model).flatMap((layer) => layer.weights)) {
      this.#add(prefix + weight.originalName, weight.read() as tf.Variable);
    }
  }

  #add(name: string, variable: tf.Variable): Weight {
    let weight = this.#byVariable.get(variable);
    if (!weight) {
      weight = { name, variable };
      this.#byVariable.set(variable, weight);
      this.all.push(weight);
    }
    return weight;
  }
}

function leavesOf(layer: tf.layers.Layer): tf.layers.Layer[] {
  return layer instanceof tf.LayersModel ? layer.layers.flatMap(leavesOf) : [layer];
}
