import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import type { Weight } from './weights.js';

type Holder = tf.layers.Layer | tf.Variable;

/** Weights that have a rate or decay of their own. */
export interface ParameterGroup {
  /** A pattern of weights' names, or layers, models and variables. */
  match: RegExp | Holder | readonly Holder[];
  /** Replaces the optimizer's rate. A schedule scales it in proportion. */
  learningRate?: number;
  /** Replaces the runner's `weightDecay`. */
  weightDecay?: number;
}

/** How one weight is updated. */
export interface Treatment {
  /** Its learning rate divided by the optimizer's. */
  readonly rateScale: number;
  readonly weightDecay: number;
}

interface Options {
  weightDecay?: number;
  noDecay?: RegExp;
  parameterGroups?: readonly ParameterGroup[];
}

/** Gives each weight the treatment of the first group that matches it, or else the runner's. */
export function treatmentsOf(
  weights: readonly Weight[],
  { weightDecay = 0, noDecay, parameterGroups = [] }: Options,
  baseLr: number,
): Map<Weight, Treatment> {
  const groups = new Map<Weight, ParameterGroup>();
  for (const [index, group] of parameterGroups.entries()) {
    const members = weights.filter(matcherOf(group)).filter((weight) => !groups.has(weight));
    if (members.length === 0) {
      throw new SidelogError(
        'ERR_INVALID_OPTION',
        `Runner: parameterGroups[${index}] matches no weight${index > 0 ? ' that is not in an earlier group' : ''}; the weights are ${describe(weights.map(({ name }) => name))}`,
      );
    }
    for (const weight of members) groups.set(weight, group);
  }
  return new Map(
    weights.map((weight) => {
      const { learningRate, weightDecay: decay = weightDecay } = groups.get(weight) ?? {};
      const isExempt = noDecay && weight.name.search(noDecay) >= 0;
      const rateScale = learningRate === undefined ? 1 : learningRate / baseLr;
      return [weight, { rateScale, weightDecay: isExempt ? 0 : decay }];
    }),
  );
}

function matcherOf({ match }: ParameterGroup): (weight: Weight) => boolean {
  if (match instanceof RegExp) return ({ name }) => name.search(match) >= 0;
  const variables = new Set(
    [match]
      .flat()
      .flatMap((holder): tf.Tensor[] =>
        holder instanceof tf.Variable ? [holder] : holder.weights.map((weight) => weight.read()),
      ),
  );
  return ({ variable }) => variables.has(variable);
}
