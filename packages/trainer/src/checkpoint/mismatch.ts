import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import type { Weight } from '../step/weights.js';
import type { StoredWeight } from './format.js';

/** @throws `ERR_CHECKPOINT_MISMATCH`, naming the first weight that differs. */
export function checkWeights(weights: readonly Weight[], stored: StoredWeight[]): void {
  for (let index = 0; index < Math.max(weights.length, stored.length); index++) {
    const mine =
      weights[index] && summarise({ ...weights[index].variable, name: weights[index].name });
    const theirs = stored[index] && summarise(stored[index]);
    // The number in a generated name, as in `dense_Dense3`, depends on what else the process built.
    const [a, b] = [mine, theirs].map((line) =>
      line?.replace(/(_[A-Z][A-Za-z0-9]*?)\d+(?=[/'])/g, '$1'),
    );
    if (a !== b)
      throw mismatch(`it has ${theirs ?? 'no weight'} where this run has ${mine ?? 'none'}`);
  }
}

function summarise({
  name,
  dtype,
  shape,
}: {
  name: string;
  dtype: string;
  shape: number[];
}): string {
  return `the weight ${describe(name)} (${dtype} [${shape}])`;
}

export function mismatch(fault: string): SidelogError {
  return new SidelogError('ERR_CHECKPOINT_MISMATCH', `The checkpoint is not of this run: ${fault}`);
}
