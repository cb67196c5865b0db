// A constructor cannot be replaced, so the two ways to reach one are: the functions of `tf.layers`
// and `tf.initializers`, and loading. What was made before the corrections is not reached.
import { messageOf } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { isBuiltIn } from '../built-in.js';
import { checkOptions } from './refused-options.js';
import { checkSettings, excuse } from './refused-settings.js';
import { refusal } from './reports.js';

type Options = Record<string, unknown>;
type Make = (options: Options) => object;

interface ConstructorChange {
  /** The function that makes the class, by the name under which the class is saved. */
  readonly makers: Record<string, string>;
  /** What stock TensorFlow.js gets wrong. */
  readonly reason: string;
  make(stock: Make, options: Options): object;
}

/** Sets the fields whose option is 0, for a constructor that takes 0 to mean the default. */
const keepingZeros =
  (...fields: string[]): ConstructorChange['make'] =>
  (stock, options) => {
    const zeros = fields.filter((field) => options[field] === 0).map((field) => [field, 0]);
    return Object.assign(stock(options), Object.fromEntries(zeros));
  };

const CONSTRUCTORS: ConstructorChange[] = [
  {
    makers: { RandomUniform: 'randomUniform' },
    reason: 'A bound of 0 becomes ±0.05',
    make: keepingZeros('minval', 'maxval'),
  },
  {
    makers: { RandomNormal: 'randomNormal', TruncatedNormal: 'truncatedNormal' },
    reason: 'A deviation of 0 becomes 0.05',
    make: keepingZeros('stddev'),
  },
  {
    makers: { SeparableConv2D: 'separableConv2d' },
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
    makers: { DepthwiseConv2D: 'depthwiseConv2d' },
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
    makers: { Softmax: 'softmax' },
    reason: 'The default axis is 1, though it is documented as -1',
    make: (stock, options) =>
      Object.assign(stock({ ...options, axis: options.axis ?? -1 }), { hasChosenAxis: true }),
  },
  {
    makers: { ELU: 'elu' },
    reason: 'Any alpha but 1 throws',
    make: (stock, options) =>
      Object.assign(stock({ ...options, alpha: 1 }), { alpha: options.alpha ?? 1 }),
  },
  {
    makers: { GRU: 'gru', GRUCell: 'gruCell' },
    reason: '`resetAfter` throws an error that names no way round',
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
    makers: { RNN: 'rnn' },
    reason: 'Loading overwrites the saved cell, which `bidirectional` needs twice',
    make: (stock, options) => stock({ ...options }),
  },
  {
    makers: { Bidirectional: 'bidirectional', TimeDistributed: 'timeDistributed' },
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
 * Applies the table, and checks every built-in layer as it is made or loaded. Whether it is built in
 * is found out only then, because asking that of all would slow the start.
 */
export function changeConstructors(): void {
  const changes = CONSTRUCTORS.flatMap(({ makers, make }) =>
    Object.entries(makers).map(([className, maker]) => ({ className, maker, make })),
  );
  for (const makers of [tf.layers, tf.initializers] as unknown as Record<string, Make>[]) {
    for (const [name, stock] of Object.entries(makers)) {
      // The names with a capital are classes.
      if (/^[A-Z]/.test(name)) continue;
      const change = changes.find(({ maker }) => maker === name);
      makers[name] = (options) =>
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

/** A saved model may have been trained with the option ignored, and must still load as it was. */
function checkLoaded(layer: tf.layers.Layer, options: Options): void {
  try {
    check(layer, options);
  } catch (error) {
    excuse(layer);
    process.emitWarning(messageOf(error), { code: 'SIDELOG_IGNORED_OPTION' });
  }
}
