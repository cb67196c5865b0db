// A constructor cannot be replaced, so this wraps the two routes that lead to one: the factory
// functions of `tf.layers` and `tf.initializers`, and the loading of a saved model. Objects that
// were made before the corrections stay as they are.
import { messageOf } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { isBuiltIn } from '../built-in.js';
import { checkOptions } from './refused-options.js';
import { checkSettings, exempt } from './refused-settings.js';
import { refusal } from './reports.js';

type Options = Record<string, unknown>;
type Make = (options: Options) => object;

interface ConstructorChange {
  /** Maps each class's saved name to its factory function in `tf.layers` or `tf.initializers`. */
  readonly factories: Record<string, string>;
  /** What stock TensorFlow.js gets wrong. */
  readonly reason: string;
  make(stock: Make, options: Options): object;
}

/** Keeps a 0 in these options, for a constructor that would replace it with the default. */
const keepingZeros =
  (...fields: string[]): ConstructorChange['make'] =>
  (stock, options) => {
    const zeros = fields.filter((field) => options[field] === 0).map((field) => [field, 0]);
    return Object.assign(stock(options), Object.fromEntries(zeros));
  };

const CONSTRUCTORS: ConstructorChange[] = [
  {
    factories: { RandomUniform: 'randomUniform' },
    reason: 'A bound of 0 becomes ±0.05',
    make: keepingZeros('minval', 'maxval'),
  },
  {
    factories: { RandomNormal: 'randomNormal', TruncatedNormal: 'truncatedNormal' },
    reason: 'A deviation of 0 becomes 0.05',
    make: keepingZeros('stddev'),
  },
  {
    factories: { SeparableConv2D: 'separableConv2d' },
    reason: 'The pointwise kernel gets the depthwise initializer',
    make(stock, options) {
      // A dense layer turns an initializer's name or saved form into the object.
      const kernelInitializer = (options.pointwiseInitializer ?? 'glorotUniform') as string;
      const dense = tf.layers.dense({ name: 'unused', units: 1, kernelInitializer });
      const pointwiseInitializer = Reflect.get(dense, 'kernelInitializer');
      return Object.assign(stock(options), { pointwiseInitializer });
    },
  },
  {
    factories: { DepthwiseConv2D: 'depthwiseConv2d' },
    reason: "The kernel's initializer, regularizer and constraint are ignored under those names",
    make: (stock, options) =>
      stock({
        ...options,
        depthwiseInitializer: options.depthwiseInitializer ?? options.kernelInitializer,
        depthwiseRegularizer: options.depthwiseRegularizer ?? options.kernelRegularizer,
        depthwiseConstraint: options.depthwiseConstraint ?? options.kernelConstraint,
      }),
  },
  {
    factories: { Softmax: 'softmax' },
    reason: 'The default axis is 1, though it is documented as -1',
    make: (stock, options) =>
      Object.assign(stock({ ...options, axis: options.axis ?? -1 }), { hasChosenAxis: true }),
  },
  {
    factories: { ELU: 'elu' },
    reason: 'Any alpha but 1 throws',
    make: (stock, options) =>
      Object.assign(stock({ ...options, alpha: 1 }), { alpha: options.alpha ?? 1 }),
  },
  {
    factories: { GRU: 'gru', GRUCell: 'gruCell' },
    reason: '`resetAfter` throws an error that names no workaround',
    make(stock, options) {
      if (!options.resetAfter) return stock(options);
      throw refusal(
        String(options.name ?? 'gru'),
        'TensorFlow.js does not implement resetAfter. Leave it out, and train a model that is to ' +
          'come from Keras with reset_after=False',
      );
    },
  },
  {
    factories: { RNN: 'rnn' },
    reason: 'Loading overwrites the saved cell, which `bidirectional` needs twice',
    make: (stock, options) => stock({ ...options }),
  },
  {
    factories: { Bidirectional: 'bidirectional', TimeDistributed: 'timeDistributed' },
    reason: '`trainable: false` is ignored, and so are the `weights` of a bidirectional layer',
    make(stock, options) {
      const wrapper = stock(options) as tf.layers.Layer & { layer: object };
      if (options.trainable === false) wrapper.trainable = false;
      if (
        wrapper.getClassName() === 'Bidirectional' &&
        Reflect.get(wrapper.layer, 'initialWeights')
      ) {
        throw refusal(
          wrapper.name,
          'TensorFlow.js ignores the weights option of the wrapped layer. Call setWeights instead',
        );
      }
      return wrapper;
    },
  },
];

/**
 * Applies `CONSTRUCTORS`, and checks every built-in layer as it is made or loaded. Only then is a
 * class tested with `isBuiltIn`, because testing all of them here would slow start-up.
 */
export function changeConstructors(): void {
  const changes = CONSTRUCTORS.flatMap(({ factories, make }) =>
    Object.entries(factories).map(([className, factory]) => ({ className, factory, make })),
  );
  for (const factories of [tf.layers, tf.initializers] as unknown as Record<string, Make>[]) {
    for (const [name, stock] of Object.entries(factories)) {
      // The names with a capital are classes.
      if (/^[A-Z]/.test(name)) continue;
      const change = changes.find(({ factory }) => factory === name);
      factories[name] = (options) =>
        isBuiltIn(stock) ? construct(change?.make, stock, options, check) : stock(options);
    }
  }
  const { classNameMap } = tf.serialization.SerializationMap.getMap();
  for (const [name, [Class, load]] of Object.entries(classNameMap)) {
    const change = changes.find(({ className }) => className === name);
    if (!(change || Class.prototype instanceof tf.layers.Layer)) continue;
    classNameMap[name] = [
      Class,
      (Loaded, config, ...rest: unknown[]) => {
        const stock: Make = (options) => Reflect.apply(load, undefined, [Loaded, options, ...rest]);
        return (
          isBuiltIn(Class) ? construct(change?.make, stock, config, checkLoaded) : stock(config)
        ) as never;
      },
    ];
  }
}

function construct(
  make: ConstructorChange['make'] | undefined,
  stock: Make,
  options: Options | undefined,
  checkLayer: typeof check,
): object {
  const made = make ? make(stock, options ?? {}) : stock(options as Options);
  if (made instanceof tf.layers.Layer) checkLayer(made, options ?? {});
  return made;
}

function check(layer: tf.layers.Layer, options: Options): void {
  checkOptions(layer, options);
  checkSettings(layer);
}

/**
 * Warns where `check` would throw. A saved model may have been trained with the option ignored, and
 * must still load and run as it did.
 */
function checkLoaded(layer: tf.layers.Layer, options: Options): void {
  try {
    check(layer, options);
  } catch (error) {
    exempt(layer);
    process.emitWarning(messageOf(error), { code: 'SIDELOG_IGNORED_OPTION' });
  }
}
