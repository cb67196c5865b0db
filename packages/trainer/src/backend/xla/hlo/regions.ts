// The functions of two scalars that reductions, windows and scatters apply.
import { type ElementType, typeText } from './types.js';

/** An op that combines many elements into one. */
export type Combiner = 'add' | 'multiply' | 'maximum' | 'minimum' | 'and' | 'or';

/** The element that a combiner can start from without changing its result. */
export function identityOf(combiner: Combiner, type: ElementType): number {
  if (combiner === 'add' || combiner === 'or') return 0;
  if (combiner === 'multiply' || combiner === 'and') return 1;
  const [lowest, highest] =
    type === 'i1' ? [0, 1] : type === 'i32' ? [-(2 ** 31), 2 ** 31 - 1] : [-Infinity, Infinity];
  return combiner === 'maximum' ? lowest : highest;
}

export function combinerRegion(combiner: Combiner, type: ElementType): string {
  return region(type, type, `"stablehlo.${combiner}"(%old, %new)`);
}

/** The comparison `first >= second`, which makes a max pool pick the first element in a tie. */
export function atLeastRegion(type: ElementType): string {
  return region(type, 'i1', `"stablehlo.compare"(%old, %new) {${directionText('GE')}}`);
}

/** Returns the second value, which makes a scatter overwrite. */
export function replaceRegion(type: ElementType): string {
  const scalar = typeText({ shape: [], type });
  return `{^bb0(%old: ${scalar}, %new: ${scalar}): "stablehlo.return"(%new) : (${scalar}) -> ()}`;
}

export function directionText(direction: string): string {
  return `comparison_direction = #stablehlo<comparison_direction ${direction}>`;
}

function region(inputType: ElementType, resultType: ElementType, op: string): string {
  const [input, result] = [inputType, resultType].map((type) => typeText({ shape: [], type }));
  return (
    `{^bb0(%old: ${input}, %new: ${input}): %result = ${op} : (${input}, ${input}) -> ${result} ` +
    `"stablehlo.return"(%result) : (${result}) -> ()}`
  );
}
